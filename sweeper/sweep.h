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

    bool from_disk; /* also read the pages of shared files that are not in memory */
};

struct pass {
    enum pass_kind kind;
    bool on_mutator; /* the leader, or its stand-in, is one of the program's threads */
    uint64_t budget; /* nanoseconds of CPU time, after which it fails; 0 for no limit */
};
extern HIDDEN const char sweep_out_of_time[];

/* Sizes in bytes. */
struct pass_result {
    size_t scanned;            /* in all */
    size_t read;               /* not counting pinned candidates */
    size_t shared_read;        /* the part of that which is shared memory */
    size_t shared_size;        /* of all shared mappings that may be written to */
    uint64_t time, epoll_time; /* of the CPU; the first does not include the second */
    uint64_t plan_time; /* the part of `time` in which it asked for pages; 0 for a kept plan */
};

/* For start-up. */
void sweep_create(size_t heap_capacity);

/* A sweep is one pass or more after this. The request must stay where it is meanwhile. The answer
 * holds only if no failure has been raised by the end. */
void sweep_begin(const struct sweep_request *request);

/* Scans the process, and then the candidates that it points to. It leaves no descriptor open. */
struct pass_result sweep_pass(const struct pass *pass);

/* The bytes that the sweep's passes have scanned so far. */
size_t sweep_scanned(void);

/* As of the last listing. */
size_t sweep_mapping_count(void);

/* As tracking_begin, for all private memory. */
enum tracking sweep_track(enum tracking wanted);

/* Between sweeps, once evidence_start_tracking has succeeded: forgets which pages were written,
 * except in those chunks of the heap that `is_busy` expects to be written again. Returns false if
 * tracking has had to stop; protection_confirm must follow otherwise. It uses only the request's
 * heap. */
bool sweep_protect(const struct sweep_request *request, bool (*is_busy)(const struct chunk *chunk));

/* For the child of a fork. */
void sweep_forget(void);
