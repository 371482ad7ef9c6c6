#include "lib/sweep/candidates.h"

#include "lib/heap/ages.h"
#include "lib/heap/counts.h"
#include "lib/heap/state.h"

static struct {
    const struct scope *scope;
    const struct marking *marking;
    size_t heap_size;
} current;
static atomic_size_t weightless; /* bytes of the candidates beyond their weight */
static atomic_size_t scattered;

static uint64_t no_objects(page_entry entry, size_t group) {
    (void)entry, (void)group;
    return 0;
}

static bool no_block(size_t first_page) {
    (void)first_page;
    return false;
}

const struct scope scope_whole = {no_objects, no_block, walk_heap, PASS_WHOLE};
const struct scope scope_young = {ages_old_objects, ages_block_is_old, walk_young, PASS_YOUNG};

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
        objects[group] &= ~current.scope->skips_objects(entry, group);
        count += cpu_count_bits(objects[group]);
        /* Not written needlessly, since a forked child would copy the page. */
        if (objects[group] != atomic_load(&slab_candidates(entry)[group]))
            state_set_candidates(entry, group, objects[group]);
    }
    if (count && slab_objects_with(entry, 0, LIVE_BIT))
        atomic_fetch_add_explicit(
            &scattered, min_size(count * align_up(class->size, PAGE), class->pages * PAGE),
            memory_order_relaxed);
    current.marking->enter_slab(page, entry, objects, count);
    return count * class->size;
}

static size_t lock_in_block(size_t page, page_entry head) {
    bool is_freed = head & LARGE_QUARANTINED;
    bool is_candidate = is_freed && !current.scope->skips_block(page);
    if (is_freed)
        state_set_candidate_block(page, is_candidate);
    current.marking->enter_block(page, head, is_candidate);
    if (!is_candidate)
        return 0;
    size_t weight = large_weight(page, head);
    if (weight != large_size(head))
        atomic_fetch_add(&weightless, large_size(head) - weight);
    return weight;
}

static size_t lock_in(size_t page, page_entry entry) {
    /* The heap may have grown since the sweep began, and pointers to the new part are not seen. */
    size_t pages = is_slab(entry) ? slab_class(entry)->pages : large_page_count(entry);
    if ((page + pages) * PAGE > current.heap_size)
        return 0;
    if (UNLIKELY(counts_link))
        entry = counts_take_waiting(page, entry);
    return is_slab(entry) ? lock_in_slab(page, entry) : lock_in_block(page, entry);
}

struct load candidates_lock_in(size_t heap_size, const struct scope *scope,
                               const struct marking *marking) {
    current.scope = scope;
    current.marking = marking;
    current.heap_size = heap_size;
    atomic_store(&weightless, 0);
    atomic_store(&scattered, 0);
    ledger_remove(counts_forget_refunds());
    shadow_reset(heap_size);
    size_t weight = candidates_walk(lock_in);
    return (struct load){weight + atomic_load(&weightless), weight};
}

size_t candidates_scattered(void) {
    return atomic_load(&scattered);
}

size_t candidates_walk(walk_fn *visit) {
    return current.scope->walk(current.heap_size, visit);
}
