/* Scans the heap's objects in place, and keeps the program from pulling pages away meanwhile. */
#pragma once

#include "lib/alloc/large.h"
#include "sweeper/plan.h"
#include "sweeper/scan.h"
#include "sweeper/workers.h"

/* For workers. See scan_heap in struct sweep_request. */
bool heap_scan_chunk(struct worker *worker, const struct chunk *chunk, bool all);

/* For the leader. See is_unused there. */
bool heap_scan_is_unused(struct range range);

/* For workers: scans an object, unless it is sealed. Returns as reader_scan does. */
bool heap_scan_object(struct worker *worker, struct range object);

/* The steps of those two. A worker enters the chunk around an address, and only then may it ask
 * about that chunk's pages and scan parts of them. */
void heap_scan_enter(struct worker *worker, uintptr_t address);
bool heap_scan_needs_page(size_t page, bool all);
bool heap_scan_run(struct worker *worker, struct range range, bool in_place);
void heap_scan_leave(struct worker *worker);

/* Whether a large candidate is left out until it turns out to be pinned. One without pages is not:
 * the plan has only the pages of it that were written to since. */
static inline bool heap_scan_defers(page_entry head) {
    return !(head & (LARGE_SEALED | LARGE_DROPPED));
}

/* For the program's threads, after flagging pages as sealed or altered: waits for the workers that
 * may not have seen the flag. Returns false if `timeout` nanoseconds pass first. */
bool heap_scan_wait(struct range pages, uint64_t timeout);

/* For the child of a fork. */
void heap_scan_forget(void);

/* Set by the leader from when the shadow map is ready until the marks are final. */
extern HIDDEN atomic_bool heap_scan_running;

/* For realloc, between copying an object and freeing the original: the scan may have passed the
 * copy and not yet reached the original. The fence puts the copying before the look at the flag, so
 * that a scan that starts after the look sees the copy. The second puts the marks before the
 * zeroing of the original, so that a scan which misses the one finds the other. */
static inline void heap_scan_moved(const void *copy, size_t size) {
    atomic_thread_fence(memory_order_seq_cst);
    if (!atomic_load_explicit(&heap_scan_running, memory_order_acquire))
        return;
    scan_memory(copy, size);
    atomic_thread_fence(memory_order_release);
}
