/* Why the running sweep cannot vouch for its result. Any worker may raise a doubt; the first one
 * is kept. */
#pragma once

#include <stdbool.h>

struct doubt {
    const char *what; /* a string literal, or NULL if there is no doubt */
    int error;        /* an errno value, or 0 */
};

/* `result` is -errno, or 0. Returns false, for `return doubt_raise(...)`. */
bool doubt_raise(const char *what, long result);

bool doubt_raised(void);

/* Returns the doubt and clears it. For the leader, while no job runs. */
struct doubt doubt_take(void);
