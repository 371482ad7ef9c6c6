#include "lib/sweep/candidates.h"

#include "lib/heap/ages.h"
#include "lib/heap/state.h"
#include "lib/pace/triggers.h"

static struct {
    const struct scope *scope;
    const struct marking *marking;
    size_t heap_size;
} current;
static atomic_size_t old_total;

static uint64_t no_objects(page_entry entry, size_t group) {
    (void)entry, (void)group;
    return 0;
}

static bool no_block(size_t first_page) {
    (void)first_page;
    return false;
}

const struct scope scope_whole = {no_objects, no_block};
const struct scope scope_young = {ages_old_objects, ages_block_is_old};

static void count_old(page_entry entry, size_t group, uint64_t objects) {
    uint64_t old = objects & ages_old_objects(entry, group);
    if (old)
        atomic_fetch_add(
            &old_total, (size_t)cpu_count_bits(old & ~slab_objects_with(entry, group, PINNED_BIT)) *
                            slab_class(entry)->size);
}

static size_t lock_in_slab(size_t page, page_entry entry) {
    const struct size_class *class = slab_class(entry);
    uint64_t objects[SLAB_MAX_GROUPS] = {0}, any = 0;
    for (size_t group = 0; group < class->groups; group++)
        any |= objects[group] = slab_objects_with(entry, group, QUARANTINED_BIT);
    /* Pairs with free's release. A slab with an object in quarantine stays until we release it, but
     * the record may have passed to another slab before we read it. */
    atomic_thread_fence(memory_order_acquire);
    if (heap_entry(page) != entry)
        return 0;
    size_t count = 0;
    for (size_t group = 0; any && group < class->groups; group++) {
        count_old(entry, group, objects[group]);
        objects[group] &= ~current.scope->skips_objects(entry, group);
        count += cpu_count_bits(objects[group]);
        state_set_candidates(entry, group, objects[group]);
    }
    current.marking->enter_slab(page, entry, objects, count);
    return count * class->size;
}

static size_t lock_in_block(size_t page, page_entry head) {
    bool is_freed = head & LARGE_QUARANTINED;
    bool is_candidate = is_freed && !current.scope->skips_block(page);
    if (is_freed && ages_block_is_old(page) && !(head & LARGE_PINNED))
        atomic_fetch_add(&old_total,
                         large_size(head) / (head & LARGE_DROPPED ? DROPPED_DISCOUNT : 1));
    if (is_freed)
        state_set_candidate_block(page, is_candidate);
    current.marking->enter_block(page, head, is_candidate);
    return is_candidate ? large_size(head) : 0;
}

static size_t lock_in(size_t page, page_entry entry) {
    /* The heap may have grown since the sweep began, and pointers to the new part are not seen. */
    size_t pages = is_slab(entry) ? slab_class(entry)->pages : large_page_count(entry);
    if ((page + pages) * PAGE > current.heap_size)
        return 0;
    return is_slab(entry) ? lock_in_slab(page, entry) : lock_in_block(page, entry);
}

struct locked_in candidates_lock_in(size_t heap_size, const struct scope *scope,
                                    const struct marking *marking) {
    current.scope = scope;
    current.marking = marking;
    current.heap_size = heap_size;
    atomic_store(&old_total, 0);
    shadow_reset(heap_size);
    size_t candidates = candidates_walk(lock_in);
    return (struct locked_in){candidates, atomic_load(&old_total)};
}

size_t candidates_walk(walk_fn *visit) {
    return walk_heap(current.heap_size, visit);
}
