/* Starts jemalloc with our table of hooks, its only way of calling upward. */
#pragma once

#include "platform/lock.h"
#include "platform/range.h"

/* For start-up. Returns false if jemalloc could not get memory. */
bool hooks_start_jemalloc(void);

/* For the program's threads: the flags for mallocx that name a separate arena, which the first call
 * makes and remembers in *flags; 0 if it cannot. Threads that race make one each, to no harm. */
int hooks_own_arena(atomic_int *flags);

/* Held by the forking thread, inside jemalloc's own locks. */
extern HIDDEN struct lock metadata_lock;
