/* marking=transitive: a live object is scanned only once a pointer to it has been found, so leaked
 * memory pins nothing.
 *
 * Objects that are live at lock-in are *deferred*: wanted in the shadow map, as candidates are, and
 * left out of the pass over the heap, which thus reads only newer ones. A worker that meets a mark
 * follows pointers depth-first from there. Whatever does not fit its stack or its budget becomes
 * marks again, for any worker in the next round. */
#pragma once

#include "sweeper/plan.h"
#include "sweeper/workers.h"

/* For start-up. */
void transitive_start(void);

/* For the leader, before lock-in. Returns false if this sweep is to be linear. */
bool transitive_begin(size_t heap_size);

/* For workers, at lock-in: for each bit i of `objects`, the object at offset first + i * size. A
 * large block goes by the start of its first page. */
void transitive_defer(size_t first, size_t size, uint64_t objects);

/* For struct sweep_request. */
bool transitive_scan_chunk(struct worker *worker, const struct chunk *chunk, bool all);
void transitive_reach(void *worker, size_t offset);
