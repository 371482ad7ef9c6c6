/* Start-up, fork and exit. Other libraries' constructors allocate before ours runs, so every slow
 * path starts with startup_ensure. */
#pragma once

#include "platform/range.h"

#include <stdatomic.h>

extern HIDDEN atomic_bool startup_done;
bool startup_run(void);

/* Returns false if there is no memory to start with, if the program has opted out, and while this
 * thread is starting up. */
static inline bool startup_ensure(void) {
    /* Acquire: everything that start-up wrote comes with the flag. */
    return LIKELY(atomic_load_explicit(&startup_done, memory_order_acquire)) || startup_run();
}

/* Whether the process's malloc and free lead to ours. */
bool startup_is_active(void);
