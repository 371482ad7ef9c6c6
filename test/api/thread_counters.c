// jemalloc's counts of the bytes that a thread has allocated and freed.
#include "extensions.h"
#include "workload.h"

#include <malloc.h>
#include <stdlib.h>

static const size_t sizes[] = {1, 100, 3000, 14000, 20000, 200 * KIB, 3 * MIB};

static uint64_t read_count(const char *name) {
    uint64_t value;
    size_t size = sizeof value;
    CHECKF(mallctl(name, &value, &size, NULL, 0) == 0, "cannot read %s", name);
    return value;
}

static uint64_t allocated(void) {
    return read_count("thread.allocated");
}

static uint64_t deallocated(void) {
    return read_count("thread.deallocated");
}

// A small object counts by its size class, which includes the byte past its end.
static size_t counted_size(void *block) {
    CHECK(block);
    size_t usable = malloc_usable_size(block);
    return usable + (usable < 14336);
}

static void check_counted(void *(*make)(size_t)) {
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t in = allocated(), out = deallocated();
        void *block = make(sizes[i]);
        size_t size = counted_size(block);
        CHECK_CMP(allocated() - in, ==, size);
        CHECK_CMP(deallocated() - out, ==, 0);
        free(block);
        CHECK_CMP(allocated() - in, ==, size);
        CHECK_CMP(deallocated() - out, ==, size);
    }
}

static void *zeroed(size_t size) {
    return calloc(1, size);
}

static void *aligned(size_t size) {
    return memalign(256, size);
}

static void *extended(size_t size) {
    return mallocx(size, 0);
}

TEST_CASE(every_size_and_entry_point) {
    check_counted(malloc);
    check_counted(zeroed);
    check_counted(aligned);
    check_counted(extended);
}

// The program reads these without calling the allocator again.
TEST_CASE(through_pointers) {
    churn(MIB);
    const volatile uint64_t *in = (uint64_t *)read_count("thread.allocatedp");
    const volatile uint64_t *out = (uint64_t *)read_count("thread.deallocatedp");
    for (size_t i = 0; i < 100 * COUNT_OF(sizes); i++) {
        uint64_t in_before = *in, out_before = *out;
        void *block = malloc(sizes[i % COUNT_OF(sizes)]);
        size_t size = counted_size(block);
        CHECK_CMP(*in - in_before, ==, size);
        free(block);
        CHECK_CMP(*out - out_before, ==, size);
    }
    CHECK_CMP(*in, ==, allocated());
    CHECK_CMP(*out, ==, deallocated());
}

TEST_CASE(realloc_in_place_and_by_moving) {
    uint64_t held = allocated() - deallocated();
    void *block = NULL;
    for (size_t size = 1; size < 8 * MIB; size += size / 3 + 1) {
        block = realloc(block, size);
        CHECK_CMP(allocated() - deallocated() - held, ==, counted_size(block));
    }
    for (size_t size = 8 * MIB; size > 0; size = size * 2 / 3) {
        block = realloc(block, size);
        CHECK_CMP(allocated() - deallocated() - held, ==, counted_size(block));
    }
    free(block);
    CHECK_CMP(allocated() - deallocated(), ==, held);
}

TEST_CASE(objects_older_than_the_first_question) {
    void *blocks[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        blocks[i] = allocate(sizes[i]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t expected = deallocated() + counted_size(blocks[i]);
        free(blocks[i]);
        CHECK_CMP(deallocated(), ==, expected);
    }
}

static pthread_barrier_t turn;

static void *free_for_another(void *block) {
    pthread_barrier_wait(&turn);
    churn(MIB);
    uint64_t expected = deallocated() + counted_size(block);
    free(block);
    CHECK_CMP(deallocated(), ==, expected);
    pthread_barrier_wait(&turn);
    return NULL;
}

TEST_CASE(each_thread_has_its_own) {
    CHECK(pthread_barrier_init(&turn, NULL, 2) == 0);
    pthread_t thread = start_thread(free_for_another, allocate(100));
    uint64_t in = allocated(), out = deallocated();
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    CHECK_CMP(allocated(), ==, in);
    CHECK_CMP(deallocated(), ==, out);
    join_thread(thread);
}

static void check_peak(size_t count, size_t size) {
    static void *blocks[1000];
    CHECK_CMP(mallctl("thread.peak.reset", NULL, NULL, NULL, 0), ==, 0);
    CHECK_CMP(read_count("thread.peak.read"), ==, 0);
    size_t total = 0;
    for (int round = 0; round < 3; round++) {
        total = 0;
        for (size_t i = 0; i < count; i++)
            total += counted_size(blocks[i] = malloc(size));
        for (size_t i = 0; i < count; i++)
            free(blocks[i]);
    }
    // jemalloc's own peak is no more exact than this.
    CHECK_CMP(read_count("thread.peak.read"), >=, total);
    CHECK_CMP(read_count("thread.peak.read"), <=, total + 64 * KIB);
}

TEST_CASE(peak) {
    check_peak(4, 3 * MIB);
    check_peak(1000, 1000);
}
