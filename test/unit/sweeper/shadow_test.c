/* Wanting, marking and draining. */
#include "fixture.h"
#include "marks.h"

#include <criterion/criterion.h>

TestSuite(shadow, .init = marks_set_up);

static bool marked[HEAP_GRANULES];

static void *point_everywhere(void *unused) {
    for (uint64_t granule = 0; granule < HEAP_GRANULES; granule++)
        shadow_test(0, &granule, sizeof granule, 1);
    return unused;
}

Test(shadow, wants_exactly_the_chosen_objects) {
    static const size_t sizes[] = {16, 48, 80, 1024, 1280, 4096, 14336};
    static bool expected[HEAP_GRANULES];
    for (int round = 0; round < 28; round++) {
        /* Like a slab: the fewest pages that the objects fill exactly. */
        size_t object_size = sizes[round % COUNT_OF(sizes)], size = PAGE, offset = MIB - PAGE;
        while (size % object_size)
            size += PAGE;
        uint64_t objects[PAGE / GRANULE / 64] = {0};
        memset(expected, 0, sizeof expected);
        for (size_t i = 0; i < size / object_size; i++) {
            bool chosen = round < 7 || fixture_random() % 4 != 0;
            objects[i / 64] |= (uint64_t)chosen << i % 64;
            memset(&expected[(offset + i * object_size) / GRANULE], chosen, object_size / GRANULE);
        }
        shadow_reset(HEAP_SIZE);
        shadow_want_objects(offset, size, object_size, objects);
        point_everywhere(NULL);
        marks_take(marked);
        cr_assert_arr_eq(marked, expected, sizeof marked, "objects of %zu", object_size);
    }
}

Test(shadow, reports_a_whole_page_once_by_its_start) {
    shadow_want_pages(HEAP_SIZE - PAGE, PAGE, true);
    cr_assert_not(shadow_has_marks());
    point_everywhere(NULL);
    cr_assert(shadow_has_marks());
    cr_assert(marks_are_only(HEAP_SIZE - PAGE));
    point_everywhere(NULL);
    cr_assert_not(shadow_has_marks());
}

Test(shadow, reset_forgets_wants_and_marks) {
    shadow_want_objects(0, PAGE, PAGE, (const uint64_t[]){1});
    shadow_want_pages(PAGE, PAGE, true);
    point_everywhere(NULL);
    shadow_reset(HEAP_SIZE);
    point_everywhere(NULL);
    /* This page takes over the bits that the first one had. */
    shadow_want_objects(2 * PAGE, PAGE, PAGE, (const uint64_t[]){1});
    shadow_mark(2 * PAGE / GRANULE + 1);
    cr_assert(marks_are_only(2 * PAGE + GRANULE));
}

Test(shadow, works_after_a_trim) {
    shadow_trim();
    shadow_reset(HEAP_SIZE);
    shadow_want_pages(PAGE, PAGE, true);
    point_everywhere(NULL);
    cr_assert(marks_are_only(PAGE));
}

enum { THREADS = 4 };

static void *mark_own_share(void *next) {
    for (size_t i = atomic_fetch_add((atomic_uint *)next, 1); i < HEAP_GRANULES; i += THREADS)
        shadow_mark(i);
    return NULL;
}

Test(shadow, threads_that_share_words_lose_no_mark) {
    for (size_t offset = 0; offset < HEAP_SIZE; offset += PAGE)
        shadow_want_objects(offset, PAGE, PAGE, (const uint64_t[]){1});
    atomic_uint next = 0;
    fixture_on_threads(THREADS, mark_own_share, &next);
    cr_assert_eq(marks_take(marked), HEAP_GRANULES);
}
