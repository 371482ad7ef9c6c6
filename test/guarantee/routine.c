// The young sweeps that a program's frees bring about, beside a heap that it leaves alone.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "memory.h"
#include "victims.h"
#include "young.h"

#define IDLE_SIZE (32 * MIB)
enum { PATIENCE = 200 }; // rounds of churn, each worth about one sweep

static char *idle;
static bool victims_are_freed;

static void churn(void) {
    for (size_t i = 0; i < 2000; i++) {
        void *block = malloc(3000);
        CHECK(block);
        if (victims_are_freed)
            victims_expect_apart(block, 3000);
        free(opaque(block));
    }
}

static void make_idle_heap(void) {
    idle = memset(heap_pages(IDLE_SIZE), 1, IDLE_SIZE);
    if (young_evidence_is("fork"))
        young_prepare();
}

// Frees until there have been three more partial sweeps: one of them began after this call.
static bool try_partial_sweeps(int rounds) {
    uint64_t goal = counter("sweeps_partial") + 3;
    while (counter("sweeps_partial") < goal && rounds-- > 0)
        churn();
    return counter("sweeps_partial") >= goal;
}

static void run_partial_sweeps(void) {
    CHECKF(!product_active() || try_partial_sweeps(10 * PATIENCE), "no partial sweeps");
}

static void check_held_until_erased(void *slots) {
    victims_free();
    victims_are_freed = true;
    run_partial_sweeps();
    victims_expect_none_reused();
    victims_erase(slots);
    victims_expect_reused();
}

TEST_CASE(young_objects) {
    make_idle_heap();
    run_partial_sweeps();
    victims_plant(idle + IDLE_SIZE / 2);
    check_held_until_erased(idle + IDLE_SIZE / 2);
}

TEST_CASE(old_objects_behind_an_unwritten_page) {
    make_idle_heap();
    victims_plant(idle + IDLE_SIZE / 2);
    run_partial_sweeps();
    check_held_until_erased(idle + IDLE_SIZE / 2);
}

// The holder is no candidate, so nothing but its age gets it scanned.
static void check_old_freed_holder(size_t size) {
    static void *volatile holder;
    make_idle_heap();
    holder = malloc(size);
    run_partial_sweeps();
    free(opaque(holder));
    char *slots = (char *)holder + size / 2;
    victims_plant(slots);
    check_held_until_erased(slots);
}

TEST_CASE(pointers_in_an_old_freed_object) {
    check_old_freed_holder(12000);
}

TEST_CASE(pointers_in_an_old_freed_block) {
    check_old_freed_holder(100 * KIB);
}

TEST_CASE(in_a_child) {
    make_idle_heap();
    run_partial_sweeps();
    pid_t child = fork();
    if (child)
        return join_child(child);
    victims_plant(idle + MIB);
    check_held_until_erased(idle + MIB);
}

// The rest are about the sweeps themselves.

TEST_CASE(they_release_much_and_read_little) {
    make_idle_heap();
    run_partial_sweeps();
    uint64_t scanned = counter("bytes_scanned"), released = counter("bytes_released");
    uint64_t sweeps = counter("sweeps"), partial = counter("sweeps_partial");
    for (int i = 0; i < 10; i++)
        run_partial_sweeps();
    partial = counter("sweeps_partial") - partial;
    uint64_t whole = counter("sweeps") - sweeps - partial;
    CHECK_CMP(counter("bytes_scanned") - scanned, <,
              (whole + 1) * (IDLE_SIZE + 8 * MIB) + partial * IDLE_SIZE / 4);
    CHECK_CMP(counter("bytes_released") - released, >, partial * MIB);
}

// Returns whether the young sweep has used evidence.
static bool write_all_and_sweep(char *pages, size_t size) {
    for (size_t at = 0; at < size; at += 4 * KIB)
        ++*(volatile char *)(pages + at);
    uint64_t partial = counter("sweeps_partial");
    sweep_now();
    return counter("sweeps_partial") != partial;
}

// Before a pass has been timed, the size of this heap calls for a trial at once, on any machine.
TEST_CASE(tracking_given_up_where_it_saves_nothing) {
    const size_t size = 7 * IDLE_SIZE;
    char *pages = heap_pages(size);
    for (int sweeps = 0; !write_all_and_sweep(pages, size); sweeps++)
        CHECK_CMP(sweeps, <, 10);
    for (int sweeps = 0; write_all_and_sweep(pages, size); sweeps++)
        CHECK_CMP(sweeps, <, 100);
}

// The kernel writes to a registered buffer without a fault.
TEST_CASE(no_tracking_while_pages_are_pinned) {
    make_idle_heap();
    long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    struct iovec buffer = {idle, page_size()};
    if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) < 0)
        SKIP("cannot register a buffer with io_uring");
    CHECK(!try_partial_sweeps(PATIENCE / 8));
    CHECK_CMP(counter("sweeps"), >, 5);
}

// A range can belong to one userfaultfd only.
static void check_program_can_register(int faults) {
    if (faults < 0)
        SKIP("userfaultfd is not allowed");
    struct uffdio_register range = {{(uintptr_t)idle, MIB}, UFFDIO_REGISTER_MODE_MISSING, 0};
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(!try_partial_sweeps(PATIENCE / 8));
    CHECK(ioctl(faults, UFFDIO_REGISTER, &range) == 0);
}

TEST_CASE(tracking_gives_way_to_the_system_call) {
    make_idle_heap();
    run_partial_sweeps();
    check_program_can_register((int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
}

TEST_CASE(tracking_gives_way_to_the_device) {
    const unsigned long new_descriptor = _IO(0xAA, 0);
    make_idle_heap();
    run_partial_sweeps();
    check_program_can_register(ioctl(open("/dev/userfaultfd", O_RDWR), new_descriptor, 0));
}
