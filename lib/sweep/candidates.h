/* The objects that the running sweep may release. For the leader and its workers. */
#pragma once

#include "sweeper/workers.h"

enum scope {
    SCOPE_WHOLE,
    SCOPE_PARTIAL,    /* old objects are left out */
    SCOPE_TRANSITIVE, /* live objects are entered too, and deferred */
};

/* Sizes in bytes. */
struct locked_in {
    size_t candidates;
    size_t old; /* in quarantine and never pinned; blocks without pages count for less */
};

/* Makes what is now in quarantine a candidate, and enters it in the shadow map. What is freed later
 * waits for the next sweep. */
struct locked_in candidates_lock_in(size_t heap_size, enum scope scope);

/* A pointer to this offset was found: its object is no candidate any more, and is scanned. */
void candidates_pin(void *worker, size_t offset);

/* Calls visit, in parallel, for the first page of every slab and large block, and returns the
 * sum of the results. */
size_t candidates_walk(size_t (*visit)(size_t page, uint64_t entry));
