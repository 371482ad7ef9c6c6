/* Which objects are old, in the sense of partial.h. It is always safe to call an object old. For
 * the leader and its workers. */
#pragma once

#include "lib/heap/block.h"
#include "lib/heap/slab.h"

/* For a walk of the heap, between sweeps. */
size_t ages_make_old(size_t page, page_entry entry);

/* Relaxed, here and below: jobs order one step of a sweep after another. */
static inline uint64_t ages_old_objects(page_entry entry, size_t group) {
    return atomic_load_explicit(&slab_old_objects(entry)[group], memory_order_relaxed);
}

/* The next objects in these places will be young. */
static inline void ages_forget_objects(page_entry entry, size_t group, uint64_t objects) {
    atomic_store_explicit(&slab_old_objects(entry)[group],
                          ages_old_objects(entry, group) & ~objects, memory_order_relaxed);
}

static inline bool ages_block_is_old(size_t first_page) {
    return heap_entry(first_page + 1) & LARGE_OLD;
}
