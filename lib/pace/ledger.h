/* Keeps count of what young sweeps leave in quarantine, without looking at old objects. For the
 * leader.
 *
 * It counts by weight: a small object's size, or a block's large_weight. */
#pragma once

#include "platform/range.h"

/* An amount in quarantine. */
struct load {
    size_t bytes, weight;
};

/* What a sweep has found newly freed; and what has since been released or given back. */
void ledger_add(size_t weight);
void ledger_remove(size_t weight);

/* After that: what the sweep left of its candidates. `late` is the weight that had been freed
 * by the end of the lock-in, and that only the next sweep will add. */
void ledger_note_young_sweep(struct load held);
void ledger_note_whole_sweep(struct load held, size_t late);

/* The young objects that are pinned become old. */
void ledger_note_epoch(void);

/* The weight of the old objects that a whole sweep can be expected to release, and the nanoseconds
 * since the last one: by the clock, and of the process's CPU time. */
size_t ledger_backlog(void);
uint64_t ledger_age(void);
uint64_t ledger_cpu_age(void);

/* The weight of the young objects that the last sweep left. */
size_t ledger_young_held(void);

/* The bytes that sweeps have found pointers to. */
size_t ledger_pinned(void);

/* For the child of a fork, which leaves the quarantine that it has inherited alone. */
void ledger_start_afresh(void);
