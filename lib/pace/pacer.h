/* Counts what has been freed, and says when a sweep is due. Any thread may count and ask; the rest
 * is for the leader. */
#pragma once

#include "platform/range.h"

#include <stdatomic.h>

enum pressure {
    PRESSURE_NONE,
    PRESSURE_SOME,    /* worth a sweep should the program go quiet */
    PRESSURE_DUE,     /* time to sweep */
    PRESSURE_OVERRUN, /* the program is freeing faster than we sweep */
};

/* For start-up. */
void pacer_create(void);

/* `kept` bytes still have their pages; `dropped` ones do not. */
void pacer_count_freed(size_t kept, size_t dropped);

/* Makes a sweep due after at most this many more calls. */
void pacer_hurry(size_t calls);

enum pressure pacer_pressure(void);
size_t pacer_trigger(void);
bool pacer_is_sweeping(void);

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

/* Returns the bytes with pages that were freed since the last one began. */
size_t pacer_begin_sweep(void);

/* What the last whole sweep had to read. */
size_t pacer_footprint(void);

struct sweep_cost {
    enum {
        COST_WHOLE,
        COST_PARTIAL,
        COST_EXCEPTIONAL, /* a whole sweep among partial ones, which does not set the pace */
    } kind;
    size_t read; /* 0 if the sweep failed */
    size_t held; /* what it found pointers to, or could not release */
    uint64_t mark_time;
};

/* Without `may_open`, no file is read. */
void pacer_end_sweep(const struct sweep_cost *cost, bool may_open);

/* For the child of a fork: the candidates of an abandoned sweep count as unswept again. */
void pacer_forget(void);
