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

    bool alone; /* the leader is the program's only thread */
};

struct sweep_result {
    size_t scanned;   /* bytes, in all */
    size_t footprint; /* bytes, not counting rescans and pinned candidates */
};

enum pass {
    PASS_WHOLE,
    PASS_WRITTEN_HEAP, /* of the heap, only the pages written since tracking_protect */
    PASS_WRITTEN,      /* again, where sweep_track has seen writes */
};

/* For start-up. */
void sweep_create(size_t heap_capacity);

/* A sweep is one pass or more between these two. The request must stay where it is. The answer
 * holds only if no failure has been raised by the end. */
void sweep_begin(const struct sweep_request *request);
struct sweep_result sweep_end(void);

/* Scans the process, and then the candidates that it points to. Returns the bytes read. */
size_t sweep_pass(enum pass pass);

/* As tracking_begin, for all private memory. */
enum tracking sweep_track(enum tracking wanted);

/* For the child of a fork. */
void sweep_forget(void);
