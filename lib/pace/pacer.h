/* Counts what has been freed, and says when a sweep is due. Any thread may count and ask; the rest
 * is for the leader. */
#pragma once

#include "lib/pace/triggers.h"

#include <stdatomic.h>

enum pressure {
    PRESSURE_NONE,
    PRESSURE_SOME,    /* worth a sweep should the program go quiet */
    PRESSURE_DUE,     /* time to sweep */
    PRESSURE_OVERRUN, /* the program is freeing faster than we sweep */
    PRESSURE_RUNAWAY, /* and short waits have not slowed it enough */
};

/* For start-up. */
void pacer_create(void);

/* `kept` is the weight of what was freed, and `dropped` the rest of its size; see ledger.h. */
void pacer_count_freed(size_t kept, size_t dropped);

/* Makes a sweep due after at most this many more calls. */
void pacer_hurry(size_t calls);

enum pressure pacer_pressure(void);
size_t pacer_trigger(void);

/* Freed bytes that have their pages and that no sweep has looked at. */
size_t pacer_unswept(void);

/* Near a cgroup's limit, allocation counts too. pacer_count_growth returns true when memory must be
 * reclaimed before the program goes on. */
extern HIDDEN atomic_size_t pacer_headroom;
bool pacer_count_growth(size_t size);

static inline bool pacer_watches_growth(void) {
    /* Relaxed: a stale answer only moves a sweep a little. */
    return atomic_load_explicit(&pacer_headroom, memory_order_relaxed) != SIZE_MAX;
}

/* For a new leader, which may open files. */
void pacer_read_limits(void);

/* Returns the weight of what was freed since the last one began; see ledger.h. */
size_t pacer_begin_sweep(void);

/* For a sweep that gives up, and for the child of a fork: its bytes count as unswept again. */
void pacer_cancel_sweep(void);

/* The running sweep takes far longer than those that set the trigger, so more may be freed during
 * it before the program has to wait. */
void pacer_expect_long_sweep(void);

/* The next sweeps will read only a small part of a footprint of about this size. */
void pacer_expect_short_sweeps(size_t footprint);

/* For the child of a fork that can leave out what it has inherited: it owns nothing yet. */
void pacer_start_afresh(void);

/* The bytes that a whole sweep reads and that the process owns. */
size_t pacer_footprint(void);

/* As triggers_purge_window, for all that the process has, owned or not. */
uint64_t pacer_purge_window(void);

/* Nanoseconds between the beginnings of the last two sweeps. */
uint64_t pacer_interval(void);

bool pacer_whole_is_due(const struct backlog *backlog);

/* Sizes in bytes. */
struct sweep_cost {
    size_t footprint;  /* 0 if the sweep has not shown it */
    size_t owned_read; /* 0 if it failed */
    size_t foreign_read;
    size_t whole_read; /* what a whole sweep is expected to read */
    size_t held;       /* what sweeps have found pointers to, or could not release */
    uint64_t mark_time;
    bool is_exceptional; /* such a sweep does not set the pace */
};

/* Without `may_open`, no file is read. */
void pacer_end_sweep(const struct sweep_cost *cost, bool may_open);
