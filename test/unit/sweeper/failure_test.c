/* The first doubt of a sweep is the one that is kept. */
#include "sweeper/failure.h"

#include <criterion/criterion.h>
#include <errno.h>

Test(failure, keeps_the_first_until_taken) {
    cr_assert_not(doubt_raised());
    doubt_raise("first", -EIO);
    doubt_raise("second", -EPERM);
    cr_assert(doubt_raised());
    struct doubt doubt = doubt_take();
    cr_assert_str_eq(doubt.what, "first");
    cr_assert_eq(doubt.error, EIO);
    cr_assert_not(doubt_raised());
}
