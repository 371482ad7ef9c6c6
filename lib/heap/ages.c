#include "lib/heap/ages.h"

#include "lib/sweep/candidates.h"
#include "platform/cpu.h"

/* Bits are only ever added, because an empty slab's record may pass to another slab meanwhile. A
 * large block cannot go until a sweep releases it. */
static size_t make_old(size_t page, page_entry entry) {
    if (!is_slab(entry))
        heap_set_entry(page + 1, heap_entry(page + 1) | LARGE_OLD);
    for (size_t group = 0; group < slab_class(entry)->groups; group++) {
        /* In this order, an object that is being freed is seen one way or the other. */
        uint64_t objects = cpu_gather_bit(slab_states(entry) + 64 * group, LIVE_BIT);
        atomic_thread_fence(memory_order_acquire);
        objects |= cpu_gather_bit(slab_states(entry) + 64 * group, QUARANTINED_BIT);
        if (objects & ~ages_old_objects(entry, group))
            atomic_fetch_or(&slab_old_objects(entry)[group], objects);
    }
    return 0;
}

void ages_make_all_old(void) {
    shadow_reset(heap_size());
    candidates_walk(make_old);
}
