// For `minesweeper cc`: a program that poisons its own pools when it sees AddressSanitizer.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <minesweeper.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>

#define HUGE (20 << 20)

static char *volatile pool;
static char fixed[4096] __attribute__((aligned(8)));

static char *map(void *place) {
    return mmap(place, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void poison_ends_where_it_is_told(void) {
    pool = malloc(64);
    ASAN_POISON_MEMORY_REGION(pool, 64);
    ASAN_UNPOISON_MEMORY_REGION(pool + 8, 13);
    assert(__asan_region_is_poisoned(pool + 8, 56) == pool + 21);
    assert(__asan_address_is_poisoned(pool + 7) && !__asan_address_is_poisoned(pool + 20));
    pool[20] = 1;
    ASAN_POISON_MEMORY_REGION(pool + 8, 13);
    assert(__asan_address_is_poisoned(pool + 16));
    ASAN_UNPOISON_MEMORY_REGION(pool, 64);
    ASAN_POISON_MEMORY_REGION(pool, 3);
    pool[3] = 1;
}

__attribute__((noinline)) static void poison_a_frame(void) {
    char frame[256];
    ASAN_POISON_MEMORY_REGION(frame, sizeof frame);
    assert(!__asan_region_is_poisoned(frame, sizeof frame));
}

static void poison_goes_with_its_memory(void) {
    pool = malloc(64);
    ASAN_POISON_MEMORY_REGION(pool, 64);
    pool = realloc(pool, 70);
    pool[0] = 1;

    pool = map(NULL);
    ASAN_POISON_MEMORY_REGION(pool, 4096);
    munmap(pool, 4096);
    assert(map(pool) == pool);
    pool[0] = 1;

    for (int i = 0; i < 6; i++) {
        pool = malloc(HUGE);
        assert(!__asan_region_is_poisoned(pool + HUGE - 64, 64));
        ASAN_POISON_MEMORY_REGION(pool + HUGE - 64, 64);
        free(pool);
        pool = NULL;
        minesweeper_sweep();
    }
    poison_a_frame();
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
int main(int argc, char **argv) {
#define IS(name) (strcmp(argv[argc - 1], name) == 0)
    if (IS("clean")) {
        poison_ends_where_it_is_told();
        poison_goes_with_its_memory();
        __lsan_ignore_object(pool);
        return __lsan_do_recoverable_leak_check();
    }
    pool = IS("static") ? fixed : IS("mapped") ? map(NULL) : calloc(1, 4096);
    char *slot = pool + 64;
    pool[64] = 1;
    if (IS("freed")) {
        free(pool);
        ASAN_UNPOISON_MEMORY_REGION(pool, 4096);
    } else {
        ASAN_POISON_MEMORY_REGION(slot, 32);
    }
    return IS("strlen") ? (int)strlen(slot) : *(volatile char *)slot;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
#else
int main(void) {
    puts("no macro");
}
#endif
