/* With aliases, small objects lie in shared memory, which no kind of fork copies. This does. It all
 * does nothing without aliases. */
#pragma once

#include "platform/range.h"

/* For start-up: around all our other fork handlers. */
void shared_fork_add_inner_handlers(void);
void shared_fork_add_outer_handlers(void);

/* Around a fork that runs no handlers, during a hold. Signal handlers may call these. */
struct shared_fork {
    uintptr_t copy;
    uint64_t signals;
    bool has_blocked_signals;
};
struct shared_fork shared_fork_begin(void);
void shared_fork_end(const struct shared_fork *fork, bool takes_copy);
