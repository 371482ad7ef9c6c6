/* Sampled guards: one allocation in `guard` gets a block of its own, which faults once it is freed.
 * For the program's threads. None of this changes errno.
 *
 * The fast paths know nothing of it. Each thread counts down, for each size class, to the next
 * request that is to be guarded, and a bin is given no more objects than come before that one. */
#pragma once

#include "lib/base/options.h"
#include "lib/heap/guard_table.h"

/* For start-up. */
void guard_start(void);

/* Before and after each request that finds its bin empty. Large blocks have class 0. */
bool guard_is_due(unsigned class_index);
void guard_count_bin(unsigned class_index);

/* `usable` is what the request would get unguarded. Returns NULL if there is no room. */
void *guard_allocate(size_t asked, size_t alignment, size_t usable, bool zero);

/* Whether a live object is guarded, and whether realloc has to move it. */
static inline bool guard_holds(const void *object) {
    return UNLIKELY(options.guard) && guard_table_find(heap_offset(object) / PAGE);
}

static inline bool guard_must_move(const void *object) {
    return options.guard == 1 || guard_holds(object);
}
