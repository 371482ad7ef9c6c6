/* The first failure of a sweep is the one that is kept. */
#include "sweeper/failure.h"

#include <criterion/criterion.h>
#include <errno.h>

Test(failure, keeps_the_first_until_taken) {
    cr_assert_not(failure_is_raised());
    failure_raise("first", -EIO);
    failure_raise("second", -EPERM);
    cr_assert(failure_is_raised());
    struct failure failure = failure_take();
    cr_assert_str_eq(failure.what, "first");
    cr_assert_eq(failure.error, EIO);
    cr_assert_not(failure_is_raised());
}
