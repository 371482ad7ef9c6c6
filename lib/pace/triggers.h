/* How much may be freed before the next sweep, and how many free pages to keep for it. Arithmetic
 * only; pacer.h does the counting. */
#pragma once

#include "lib/base/options.h"

/* Of a sweep's time only marking counts, since recycling costs the same at any pace. */
struct trigger_input {
    size_t footprint;   /* bytes that a whole sweep reads and that the process owns */
    size_t spared;      /* how many of them the sweeps leave out */
    size_t foreign;     /* bytes that they read besides: shared ones, and inherited ones */
    size_t not_owned;   /* such bytes that a whole sweep would read */
    size_t held;        /* bytes that they have found pointers to */
    size_t headroom;    /* bytes until the memory cgroup's limit, or SIZE_MAX */
    size_t freed;       /* bytes with pages that the last sweep found newly freed */
    uint64_t interval;  /* nanoseconds over which they were freed, or the CPU time if less */
    uint64_t mark_time; /* nanoseconds that it took to mark: the leader's CPU time, and any pause */
    size_t last_trigger; /* 0 before the first sweep */
};

struct triggers {
    size_t trigger;         /* freed bytes, by weight; see ledger.h */
    size_t dropped_trigger; /* freed bytes beyond that, which take only addresses */
};

/* The threshold in bytes, for a sweep that reads this many. */
size_t triggers_threshold(const struct options *settings, size_t read);

struct triggers triggers_next(const struct options *settings, const struct trigger_input *input);

/* Old objects wait for a whole sweep. */
struct backlog {
    size_t bytes;
    uint64_t age;        /* nanoseconds since the last whole sweep */
    size_t whole_read;   /* what the next is expected to read, */
    uint64_t whole_time; /* and to take */
    uint64_t cpu_age;    /* the process's CPU time since the last one */
};
bool triggers_whole_is_due(const struct options *settings, const struct trigger_input *input,
                           const struct backlog *backlog);

/* For how many nanoseconds a page must stay free to count as unused. */
uint64_t triggers_purge_window(size_t footprint);

/* How many of the unused bytes to purge, if the program is expected to need `reserve`. */
size_t triggers_purge_amount(size_t unused, size_t reserve);
