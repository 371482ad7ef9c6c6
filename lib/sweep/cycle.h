/* One sweep from beginning to end: lock in, mark, recycle, purge. For the leader. */
#pragma once

#include "lib/sweep/method.h"
#include "platform/lock.h"
#include "sweeper/failure.h"

/* How much a sweep gives back to the system. Each level includes the ones before it. */
enum reclaim {
    RECLAIM_UNUSED = 0,    /* free pages that the next cycle is unlikely to use */
    RECLAIM_PAGES = 1,     /* all free pages */
    RECLAIM_ADDRESSES = 3, /* their address space too */
};

#define CYCLE_REGISTER_WORDS 96

struct cycle_request {
    enum purpose purpose;
    enum leadership leadership;
    bool program_is_quiet;
    enum reclaim reclaim;
    uintptr_t registers[CYCLE_REGISTER_WORDS]; /* of the thread that asked */
    struct failure obstacle; /* if set, the sweep cannot scan, and fails for this reason */
};

enum cycle_outcome {
    CYCLE_DONE,
    CYCLE_FAILED,    /* it has released nothing, and has said why */
    CYCLE_ABANDONED, /* as if it had not begun: it needs a worker, or the program has gone quiet */
};

enum cycle_outcome cycle_run(const struct cycle_request *request);

/* Between sweeps: give back all the free pages; and, for the leader, those that go unused. */
void cycle_purge(void);
void cycle_purge_unused(void);

/* When the program has gone quiet: gives back the free pages, and those of our tables. */
void cycle_shrink(void);

/* Held while workers use jemalloc, and by the forking thread outside jemalloc's own locks. */
extern HIDDEN struct lock recycling_lock;

/* For the child of a fork, which abandons a running sweep and keeps the quarantine. */
void cycle_forget(void);
