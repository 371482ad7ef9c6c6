/* The reports of dangling=1: one for each place that freed pinned objects, naming who holds them.
 * The holders that are likeliest to be used come first, and so do their reports.
 */
#pragma once

#include "lib/diagnose/history.h"
#include "lib/diagnose/threads.h"
#include "platform/text.h"

/* A word that points to an object which has now been pinned for `dangling_sweeps` sweeps. */
struct sighting {
    uintptr_t holder; /* the word's address, or one of enum scan_source */
    uintptr_t object;
    size_t usable_size, offset;
    struct origin origin;
    uint16_t previous; /* 1 + the index of the sighting of this object before it, or 0 */

    /* For holders.c. */
    bool is_reported;
    uint8_t rank;
    uint64_t place;

    /* The heap object around the holder, if there is one. */
    uintptr_t container;
    size_t container_size;
    stack_id container_allocated;
    bool container_is_freed;

    struct thread_place thread;
};

/* For describe_run, one thread at a time. It leaves out what earlier reports have said. */
void holders_report(struct text *report, struct sighting *sightings, size_t count);
