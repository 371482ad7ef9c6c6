/* Which objects are young: allocated in the current epoch. Only memory that was written in the
 * epoch can point to them. It is always safe to call an object old.
 *
 * Each slab and block carries the number of an epoch, so a new one makes all objects old without
 * touching any table, which a forked child would have to copy. */
#pragma once

#include "lib/heap/block.h"
#include "lib/heap/slab.h"

extern HIDDEN atomic_uint ages_epoch;

/* For the leader, once the evidence for the new epoch is in place; and for the child of a fork. */
void ages_begin_epoch(void);
void ages_begin_child(void);

/* For the program's threads, before the objects are handed out. `page` is the first of the slab or
 * block. */
void ages_note_objects(size_t page, page_entry entry, size_t group, uint64_t objects);
void ages_note_block(size_t page);

/* Whether the slab or block at this first page has seen no allocation since the process was forked.
 * Any thread. */
bool ages_is_inherited(size_t page, page_entry entry);

/* The rest is for workers. Acquire: the bits were cleared before the slab got this epoch. */
static inline uint64_t ages_old_objects(page_entry entry, size_t group) {
    if (atomic_load_explicit(&slab_header(entry)->epoch, memory_order_acquire) !=
        atomic_load(&ages_epoch))
        return UINT64_MAX;
    return ~atomic_load_explicit(&slab_young_objects(entry)[group], memory_order_relaxed);
}

static inline bool ages_block_is_old(size_t first_page) {
    return atomic_load(&heap.block_epochs[first_page]) != atomic_load(&ages_epoch);
}

/* Whether a young object's slab or block may start in this part of the heap. */
static inline bool ages_part_has_young(size_t part) {
    return atomic_load(&heap.part_epochs[part]) == atomic_load(&ages_epoch);
}
