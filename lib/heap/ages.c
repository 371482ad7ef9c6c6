#include "lib/heap/ages.h"

#include "lib/base/stats.h"

atomic_uint ages_epoch = 1;
static unsigned first_own_epoch;

void ages_begin_epoch(void) {
    atomic_fetch_add(&ages_epoch, 1);
    stats_add(STAT_epochs, 1);
}

void ages_begin_child(void) {
    ages_begin_epoch();
    first_own_epoch = atomic_load(&ages_epoch);
}

/* Returns the epoch. A thread that has been slow must not turn the part's back. */
static unsigned note_part(size_t page) {
    atomic_uint *part = &heap.part_epochs[page / HEAP_PART_PAGES];
    unsigned now = atomic_load(&ages_epoch);
    for (unsigned last = atomic_load(part);
         last < now && !atomic_compare_exchange_weak(part, &last, now);)
        continue;
    return now;
}

/* Threads may race here, and an epoch may begin meanwhile. That can lose bits. A bit that it keeps
 * belongs to an object that is handed out after the epoch in the header began. */
void ages_note_objects(size_t page, page_entry entry, size_t group, uint64_t objects) {
    unsigned now = note_part(page);
    _Atomic uint64_t *young = slab_young_objects(entry);
    if (atomic_load_explicit(&slab_header(entry)->epoch, memory_order_acquire) != now) {
        for (size_t i = 0; i < slab_class(entry)->groups; i++)
            atomic_store_explicit(&young[i], i == group ? objects : 0, memory_order_relaxed);
        atomic_store_explicit(&slab_header(entry)->epoch, now, memory_order_release);
    } else if (objects & ~atomic_load_explicit(&young[group], memory_order_relaxed)) {
        atomic_fetch_or(&young[group], objects);
    }
}

/* Relaxed: the block's entry is stored later, with a release. */
void ages_note_block(size_t page) {
    atomic_store_explicit(&heap.block_epochs[page], note_part(page), memory_order_relaxed);
}

bool ages_is_inherited(size_t page, page_entry entry) {
    return first_own_epoch &&
           atomic_load(is_slab(entry) ? &slab_header(entry)->epoch : &heap.block_epochs[page]) <
               first_own_epoch;
}
