/* Scans the heap's objects in place. */
#pragma once

#include "lib/heap/block.h"
#include "lib/heap/readers.h"

/* For the leader, before each pass. Of the objects in quarantine, it reads those that are no
 * candidates: the old ones if `old`, and those that are pinned or were freed during the sweep if
 * `newly_freed`. */
void heap_scan_begin(bool old, bool newly_freed);

/* For workers. See scan_heap in struct sweep_request. */
bool heap_scan_chunk(struct worker *worker, const struct chunk *chunk, bool all);

/* For the leader. See is_unused there. */
bool heap_scan_is_unused(struct range range);

/* For the leader: whether so little of the chunk is live that its pages are likely to be reused. */
bool heap_scan_is_busy(const struct chunk *chunk);

/* For workers: scans an object, unless it is sealed. Returns as reader_scan does. */
bool heap_scan_object(struct worker *worker, struct range object);

/* The steps of those two, between readers_enter and readers_leave. */
bool heap_scan_needs_page(size_t page, bool all);
bool heap_scan_wants(const struct chunk *chunk, uintptr_t page, bool all);
bool heap_scan_run(struct worker *worker, struct range range, bool in_place);

/* Whether a large candidate is left out until it turns out to be pinned. One without pages is not:
 * the plan has only the pages of it that were written to since. */
static inline bool heap_scan_defers(page_entry head) {
    return !(head & (LARGE_SEALED | LARGE_DROPPED));
}
