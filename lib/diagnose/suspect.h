/* Finds the freed object behind a fault that lies elsewhere, as when a null pointer was loaded from
 * it. For last_words_run's function. */
#pragma once

#include "platform/range.h"

struct suspect {
    uintptr_t address; /* in the object; 0 if there is none */
    /* If no instruction was seen to touch it: the thread points to it, and it is no longer zero. */
    bool was_written;
};

/* `context` is that of the fault, or after a wild call, has been moved to the caller. */
struct suspect suspect_find(const void *context, uintptr_t fault_address, bool is_wild_call);

/* Returns a word from the few frames above `at` that points to a freed object which is no longer
 * zero, or 0. */
uintptr_t suspect_written_on_stack(uintptr_t at);
