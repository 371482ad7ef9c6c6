#include "lib/heap/ages.h"

#include "lib/heap/page_map.h"

/* Bits are only ever added, because an empty slab's record may pass to another slab meanwhile. A
 * large block cannot go until a sweep releases it. */
size_t ages_make_old(size_t page, page_entry entry) {
    if (!is_slab(entry))
        page_map_set(page + 1, heap_entry(page + 1) | LARGE_OLD);
    for (size_t group = 0; group < slab_class(entry)->groups; group++) {
        /* In this order, an object that is being freed is seen one way or the other. */
        uint64_t objects = slab_objects_with(entry, group, LIVE_BIT);
        atomic_thread_fence(memory_order_acquire);
        objects |= slab_objects_with(entry, group, QUARANTINED_BIT);
        if (objects & ~ages_old_objects(entry, group))
            atomic_fetch_or(&slab_old_objects(entry)[group], objects);
    }
    return 0;
}
