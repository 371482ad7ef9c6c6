// Pointers in pages that the program has made read-only or inaccessible, or that lie behind such
// a page. The second argument names the memory: heap, small_heap, global, private, shared or file.
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memory.h"
#include "victims.h"

// The small heap and the global have room for only two.
static char *pages(size_t count) {
    static char global[3 * 64 * KIB];
    const char *memory = test_argument(1);
    size_t size = count * page_size();
    if (strcmp(memory, "heap") == 0)
        return heap_pages(512 * KIB + size) + 4 * page_size();
    if (strcmp(memory, "small_heap") == 0)
        return heap_pages(size);
    if (strcmp(memory, "global") == 0)
        return global + -(uintptr_t)global % page_size();
    if (strcmp(memory, "private") == 0)
        return map_memory(size, MAP_PRIVATE, -1);
    if (strcmp(memory, "shared") == 0)
        return map_memory(size, MAP_SHARED, -1);
    CHECKF(strcmp(memory, "file") == 0, "unknown kind of memory: %s", memory);
    return map_new_file(size, MAP_SHARED, NULL);
}

static void check_sealed(void (*change)(void *, size_t, int), int protection) {
    char *page = pages(2);
    victims_plant(page);
    change(page, page_size(), protection);
    victims_expect_held();
    change(page, page_size(), PROT_READ | PROT_WRITE);
    victims_erase(page);
    change(page, page_size(), protection);
    victims_expect_reused();
}

TEST_CASE(read_only) {
    check_sealed(protect, PROT_READ);
}

TEST_CASE(inaccessible) {
    check_sealed(protect, PROT_NONE);
}

static void protect_by_number(void *start, size_t size, int protection) {
    CHECK(syscall(SYS_mprotect, start, size, protection) == 0);
}

TEST_CASE(inaccessible_through_syscall) {
    check_sealed(protect_by_number, PROT_NONE);
}

// The mapping still shows as readable.
static void protect_by_key(void *start, size_t size, int protection) {
    int key = protection == PROT_NONE ? pkey_alloc(0, PKEY_DISABLE_ACCESS) : 0;
    CHECK(key >= 0 && pkey_mprotect(start, size, PROT_READ | PROT_WRITE, key) == 0);
}

TEST_CASE(locked_by_protection_key) {
    if (pkey_alloc(0, 0) < 0)
        SKIP("no protection keys");
    check_sealed(protect_by_key, PROT_NONE);
}

// A read that starts at the guard ends short, in the middle of a readable mapping.
TEST_CASE(behind_a_guard_region) {
    char *guard = pages(2);
    install_guard(guard);
    victims_check_slots(guard + page_size());
}

// With unaligned=1. Each pointer lies across two pages, one of which is inaccessible.
static void check_straddling(size_t sealed) {
    size_t page = page_size(), size = 2 * page * VICTIMS;
    char *start = memset(pages(size / page), 0, size);
    victims_create(VICTIMS);
    for (size_t i = 0; i < VICTIMS; i++) {
        char *pair = start + 2 * i * page;
        victim_store(i, pair + page - 1 - i % 5, 0);
        protect(pair + sealed * page, page, PROT_NONE);
    }
    victims_expect_held();
    protect(start, size, PROT_READ | PROT_WRITE);
    explicit_bzero(start, size);
    victims_expect_reused();
}

TEST_CASE(unaligned_into_inaccessible) {
    check_straddling(1);
}

TEST_CASE(unaligned_out_of_inaccessible) {
    check_straddling(0);
}
