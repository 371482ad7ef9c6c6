/* Starts jemalloc with our table of hooks, its only way of calling upward. */
#pragma once

#include "platform/lock.h"
#include "platform/range.h"

/* For start-up. Returns false if jemalloc could not get memory. */
bool hooks_start_jemalloc(void);

/* Held by the forking thread, inside jemalloc's own locks. */
extern HIDDEN struct lock metadata_lock;
