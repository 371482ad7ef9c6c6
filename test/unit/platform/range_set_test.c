/* The set of ranges that takes no lock. */
#include "platform/range_set.h"

#include "fixture.h"

#include <criterion/criterion.h>

static struct range_set set;
static struct range listed[RANGE_SET_CAPACITY];

static struct range pages(size_t first, size_t end) {
    const uintptr_t high = (uintptr_t)0x7f00 << 32;
    return (struct range){high + first * 4 * KIB, high + end * 4 * KIB};
}

Test(range_set, overlaps_exactly_its_members) {
    cr_assert_not(range_set_overlaps(&set, pages(0, 100)));
    cr_assert(range_set_add(&set, pages(10, 20)));
    cr_assert(range_set_overlaps(&set, pages(0, 11)));
    cr_assert(range_set_overlaps(&set, pages(19, 30)));
    cr_assert_not(range_set_overlaps(&set, pages(0, 10)));
    cr_assert_not(range_set_overlaps(&set, pages(20, 30)));
}

Test(range_set, lists_each_member_once_and_in_order) {
    cr_assert(range_set_add(&set, pages(30, 40)));
    cr_assert(range_set_add(&set, pages(10, 20)));
    cr_assert(range_set_add(&set, pages(30, 40)));
    cr_assert_eq(range_set_list(&set, listed), 2);
    struct range expected[] = {pages(10, 20), pages(30, 40)};
    cr_assert_arr_eq(listed, expected, sizeof expected);
}

Test(range_set, removes_what_overlaps_or_only_what_lies_within) {
    cr_assert(range_set_add(&set, pages(10, 20)));
    cr_assert(range_set_add(&set, pages(30, 40)));
    cr_assert_not(range_set_remove(&set, pages(11, 39), true));
    cr_assert(range_set_remove(&set, pages(10, 39), true));
    cr_assert_eq(range_set_list(&set, listed), 1);
    cr_assert_not(range_set_remove(&set, pages(10, 30), false));
    cr_assert(range_set_remove(&set, pages(39, 40), false));
    cr_assert_eq(range_set_list(&set, listed), 0);
}

Test(range_set, refuses_when_full_until_a_member_goes) {
    for (size_t i = 0; i < RANGE_SET_CAPACITY; i++)
        cr_assert(range_set_add(&set, pages(i, i + 1)));
    cr_assert_not(range_set_add(&set, pages(1000, 1001)));
    cr_assert(range_set_remove(&set, pages(7, 8), true));
    cr_assert(range_set_add(&set, pages(1000, 1001)));
    cr_assert(range_set_overlaps(&set, pages(1000, 1001)));
}

Test(range_set, cuts_a_range_short_at_a_tebibyte) {
    cr_assert(range_set_add(&set, (struct range){GIB, 4096 * GIB}));
    cr_assert_eq(range_set_list(&set, listed), 1);
    cr_assert_eq(listed[0].start, GIB);
    cr_assert_eq(range_size(listed[0]), 1024 * GIB - 4 * KIB);
}
