/* One sweep from beginning to end: lock in, mark, recycle, purge. For the leader. */
#pragma once

#include "platform/lock.h"
#include "platform/range.h"
#include "sweeper/failure.h"

/* How much a sweep gives back to the system. Each level includes the ones before it. */
enum reclaim {
    RECLAIM_UNUSED = 0,    /* free pages that the next cycle is unlikely to use */
    RECLAIM_PAGES = 1,     /* all free pages */
    RECLAIM_ADDRESSES = 3, /* their address space too */
};

#define CYCLE_REGISTER_WORDS 96

struct cycle_request {
    enum reclaim reclaim;
    uintptr_t registers[CYCLE_REGISTER_WORDS]; /* of the thread that asked */
    bool is_routine; /* the leader has a thread of its own, and no one waits for the result */
    bool alone;      /* the leader is the program's only thread */
    struct failure obstacle; /* if set, the sweep cannot scan, and fails for this reason */
};

/* Returns false if it failed, and so released nothing. */
bool cycle_run(const struct cycle_request *request);

/* Between sweeps: give back all the free pages; and, for the leader, those that go unused. */
void cycle_purge(void);
void cycle_purge_unused(void);

/* When the program has gone quiet: gives back all the memory that it can without a sweep. */
void cycle_shrink(void);

/* Held while workers use jemalloc, and by the forking thread outside jemalloc's own locks. */
extern HIDDEN struct lock recycling_lock;

/* For the child of a fork, which abandons a running sweep and keeps the quarantine. */
void cycle_forget(void);
