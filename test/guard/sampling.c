// With guard=50, each request has the same chance. A count must lie within seven standard
// deviations of its mean, which chance alone breaks less than once in a billion times.
#include "sources.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { RATE = 50, MEAN = 200, TOLERANCE = 100, REQUESTS = RATE * MEAN };

static bool is_guarded(void *(*source)(size_t), size_t size) {
    uint64_t before = counter("guards");
    void *object = source(size);
    CHECK(object);
    free(object);
    return counter("guards") != before;
}

static void check_count(int count, const char *name) {
    CHECKF(abs(count - MEAN) <= TOLERANCE, "%s: %d of %d were guarded", name, count, REQUESTS);
}

static int count_guarded(void *(*source)(size_t), size_t size) {
    int count = 0;
    for (int i = 0; i < REQUESTS; i++)
        count += is_guarded(source, size);
    return count;
}

TEST_CASE(every_source) {
    for (const struct source *source = sources; source < sources + SOURCE_COUNT; source++)
        check_count(count_guarded(source->allocate, 40), source->name);
}

TEST_CASE(every_size) {
    for (size_t size = 1; size < 100000; size *= 8)
        check_count(count_guarded(malloc, size), "malloc");
}

// A bin is refilled after an even number of requests, and so always by the same step of this loop.
TEST_CASE(every_step_of_a_loop) {
    int counts[4] = {0};
    for (size_t i = 0; i < COUNT_OF(counts) * REQUESTS; i++)
        counts[i % COUNT_OF(counts)] += is_guarded(malloc, 8);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        check_count(counts[i], "a step");
}

static void *ask_once_in_each_of_ten_classes(void *count) {
    for (size_t i = 0; i < 10; i++)
        *(int *)count += is_guarded(malloc, i < 8 ? 16 * i + 1 : 100 * i);
    return NULL;
}

TEST_CASE(first_requests_of_a_thread) {
    int count = 0;
    for (int i = 0; i < REQUESTS / 10; i++)
        join_thread(start_thread(ask_once_in_each_of_ten_classes, &count));
    check_count(count, "new threads");
}

static uint64_t *fingerprint;

static void note_which_are_guarded(void) {
    for (uint64_t i = 0; i < 40 * RATE; i++)
        *fingerprint = *fingerprint * 31 + is_guarded(malloc, 40);
}

TEST_CASE(forked_workers_choose_differently) {
    uint64_t *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    for (fingerprint = shared; fingerprint < shared + 2; fingerprint++)
        in_child(note_which_are_guarded);
    CHECK(shared[0] != shared[1]);
}

TEST_CASE(realloc_moves_only_guarded_objects) {
    for (int i = 0; i < REQUESTS; i++) {
        uint64_t before = counter("guards");
        char *object = allocate(40);
        bool was_guarded = counter("guards") != before;
        hidden_t first = hide(object);
        object = realloc(object, 41);
        CHECK(object && pattern_intact(object, 40, 0));
        CHECK((hide(object) != first) == was_guarded);
        CHECK(is_readable(reveal(first)) != was_guarded);
        free(object);
    }
}
