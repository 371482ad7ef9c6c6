/* Why the running sweep cannot vouch for its result. Any worker may raise a failure; the first one
 * is kept. */
#pragma once

#include <stdbool.h>

struct failure {
    const char *what; /* a string literal, or NULL if there is no failure */
    int error;        /* an errno value, or 0 */
};

/* `result` is -errno, or 0. Returns false, for `return failure_raise(...)`. */
bool failure_raise(const char *what, long result);

bool failure_is_raised(void);
const char *failure_peek(void); /* its `what` */

/* Returns the failure and clears it. For the leader, while no job runs. */
struct failure failure_take(void);
