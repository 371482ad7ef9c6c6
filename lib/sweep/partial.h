/* Partial sweeps, whose cost follows the pages written rather than the heap's size. For the leader.
 *
 * The heap is write-protected once, and all objects that exist then are called old. A pointer to a
 * younger one can only lie in a page that has been written since, so a sweep that takes only young
 * objects as candidates need not read the rest of the heap. Old ones wait for a whole sweep. */
#pragma once

#include "platform/range.h"

struct partial_outcome {
    bool was_partial, failed;
    size_t freed; /* bytes, since the sweep before */
    size_t old;   /* bytes of old objects that were in quarantine, pinned ones apart */
    size_t read;  /* bytes */
};

/* Whether the next sweep may be partial. */
bool partial_is_ready(void);

/* Whether partial sweeps are the rule, though the next may have to be whole. */
bool partial_is_in_use(void);

/* After each sweep that is routine or has failed: starts, renews or ends the protection. */
void partial_review(const struct partial_outcome *outcome);

/* Before the leader leaves, since the protection goes with it. */
void partial_end(void);

/* For the child of a fork. */
void partial_forget(void);
