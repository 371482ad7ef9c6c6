/* The objects that the running sweep may release. For the leader and its workers. */
#pragma once

#include "lib/heap/block.h"
#include "lib/pace/ledger.h"
#include "lib/sweep/marking.h"
#include "lib/sweep/walk.h"
#include "sweeper/plan.h"

/* Which of the objects in quarantine a sweep deals with. */
struct scope {
    /* Of a group's 64 objects, those that it leaves alone; and whether it leaves a block alone. */
    uint64_t (*skips_objects)(page_entry entry, size_t group);
    bool (*skips_block)(size_t first_page);
    size_t (*walk)(size_t heap_size, walk_fn *visit);
    enum pass_kind pass; /* what must be read for them */
};
extern HIDDEN const struct scope scope_whole;
extern HIDDEN const struct scope scope_young; /* walk_choose_young must have succeeded */

/* Makes what is now in quarantine a candidate, and enters it in the shadow map. What is freed later
 * waits for the next sweep. */
struct load candidates_lock_in(size_t heap_size, const struct scope *scope,
                               const struct marking *marking);

/* About how many bytes of pages hold candidates among live objects. free has written to those. */
size_t candidates_scattered(void);

/* Visits at least the slabs and blocks that hold candidates. */
size_t candidates_walk(walk_fn *visit);
