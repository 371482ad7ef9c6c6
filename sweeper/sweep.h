/* Answers "which of the candidates does the process still point to?". The caller enters them in the
 * shadow map first, and is told of each that is marked. For the leader. */
#pragma once

#include "sweeper/plan.h"
#include "sweeper/tracking.h"
#include "sweeper/workers.h"

struct sweep_request {
    const struct range *heap; /* in address order */
    size_t heap_count;

    /* Scans the objects in a chunk of the heap; returns as reader_scan does. It may leave out
     * candidates, but not with `all` set. */
    bool (*scan_heap)(struct worker *worker, const struct chunk *chunk, bool all);
    /* Says that scan_heap would find nothing to read in this part of the heap. */
    bool (*is_unused)(struct range range);
    /* Takes a marked candidate out of the sweep, and scans it. `worker` is a struct worker. */
    void (*pin)(void *worker, size_t offset);

    const void *extra_roots; /* memory in a region that is to be scanned too */
    size_t extra_roots_size;

    bool written_heap_only; /* since tracking_protect */
    bool strict;
    bool alone; /* the leader is the program's only thread, so the world stands still as it is */
    enum tracking tracking;
    bool may_skip_tracking; /* where scanning everything in the pause has proved cheaper */
    uint64_t stop_timeout;  /* nanoseconds */
};

struct sweep_result {
    size_t scanned;         /* bytes, in all */
    size_t footprint;       /* bytes, not counting rescans and pinned candidates */
    enum tracking tracking; /* TRACKING_AUTO if the world was not stopped */
    bool untracked;         /* by choice */
    uint64_t pause;         /* nanoseconds */
};

/* For start-up. */
void sweep_create(size_t heap_capacity);

/* The answer holds only if no failure has been raised when this returns. */
struct sweep_result sweep_mark(const struct sweep_request *request);

/* For the child of a fork. */
void sweep_forget(void);
