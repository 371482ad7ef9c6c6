/* How a sweep keeps up with pointers that move while it reads. Each sweep chooses one of these
 * ways. For the leader, between sweep_begin and the end of the marking. */
#pragma once

#include "sweeper/sweep.h"

struct passes {
    enum pass_kind kind; /* PASS_WHOLE or PASS_YOUNG */
    bool is_routine;     /* no thread waits for the result */

    /* The results. */
    struct pass_result first;
    uint64_t time;           /* nanoseconds: the CPU time of all passes, and any pause */
    uint64_t stall;          /* the part of that on the program's own thread */
    const char *not_exact;   /* why a pointer that moved may have been missed, or NULL */
    bool relies_on_evidence; /* for being exact */
    bool is_abandoned;       /* the marking is incomplete, and that is no failure */
};

typedef void passes_fn(struct passes *passes);

/* For a leader that is the program's only thread. The second fails if it takes long. */
passes_fn passes_alone, passes_alone_briefly;

/* The rest are for a leader with a thread of its own. */

/* One pass, beside the program. */
passes_fn passes_concurrently;

/* The same, while free scans what it zeroes; then again over the written pages, if they are
 * tracked. */
passes_fn passes_watching_frees;

/* The last pass, or the only one, is made by the program's one thread. */
passes_fn passes_ending_on_mutator;

/* The last pass, or the only one, is made while signals have stopped the program. */
passes_fn passes_strictly;
