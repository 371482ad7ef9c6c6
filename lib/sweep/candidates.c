#include "lib/sweep/candidates.h"

#include "lib/alloc/large.h"
#include "lib/base/options.h"
#include "lib/heap/ages.h"
#include "lib/heap/slab.h"
#include "lib/pace/triggers.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/transitive.h"
#include "platform/cpu.h"

#define PAGES_PER_TASK ((size_t)256)

static size_t (*visitor)(size_t page, page_entry entry);
static size_t page_count;
static enum scope current_scope;
static atomic_size_t total, old_total;

static bool is_first_page(page_entry entry) {
    return is_slab(entry) ? is_slab_start(entry) : (entry & LARGE_HEAD) != 0;
}

/* Returns the number of slabs and blocks that start in the range, and their first pages. */
static size_t find_starts(size_t page, size_t end, size_t *starts) {
    size_t count = 0;
    for (; page < end; page++) {
        page_entry entry = heap_entry(page);
        if (!is_first_page(entry))
            continue;
        starts[count++] = page;
        if (is_slab(entry))
            __builtin_prefetch(slab_header(entry)); /* records lie in no particular order */
        else
            page += large_page_count(entry) - 1;
    }
    return count;
}

static void walk_part(struct worker *worker, size_t part) {
    (void)worker;
    size_t first = part * PAGES_PER_TASK, starts[PAGES_PER_TASK], sum = 0;
    size_t count = find_starts(first, min_size(first + PAGES_PER_TASK, page_count), starts);
    for (size_t i = 0; i < count; i++) {
        page_entry entry = heap_entry(starts[i]);
        if (is_first_page(entry)) /* an empty slab may have gone meanwhile */
            sum += visitor(starts[i], entry);
    }
    if (sum)
        atomic_fetch_add(&total, sum);
}

size_t candidates_walk(size_t (*visit)(size_t page, page_entry entry)) {
    visitor = visit;
    page_count = atomic_load(&shadow.size) / PAGE;
    atomic_store(&total, 0);
    workers_run(align_up(page_count, PAGES_PER_TASK) / PAGES_PER_TASK, walk_part);
    return atomic_load(&total);
}

/* Returns those of the group's quarantined objects that the sweep may release. */
static uint64_t choose_by_age(page_entry entry, size_t group, uint64_t objects) {
    uint64_t old = objects & ages_old_objects(entry, group);
    if (!old)
        return objects;
    uint64_t pinned = cpu_gather_bit(slab_states(entry) + 64 * group, PINNED_BIT);
    atomic_fetch_add(&old_total, (size_t)cpu_count_bits(old & ~pinned) * slab_class(entry)->size);
    return current_scope == SCOPE_PARTIAL ? objects & ~old : objects;
}

static size_t lock_in_slab(size_t page, page_entry entry) {
    const struct size_class *class = slab_class(entry);
    uint64_t objects[SLAB_MAX_GROUPS] = {0}, live[SLAB_MAX_GROUPS] = {0}, any = 0;
    for (size_t group = 0; group < class->groups; group++) {
        if (current_scope == SCOPE_TRANSITIVE)
            any |= live[group] = cpu_gather_bit(slab_states(entry) + 64 * group, LIVE_BIT);
        any |= objects[group] = cpu_gather_bit(slab_states(entry) + 64 * group, QUARANTINED_BIT);
    }
    /* Pairs with free's release. A slab with an object in quarantine stays until we release it, but
     * the record may have passed to another slab before we read it. */
    atomic_thread_fence(memory_order_acquire);
    if (!any || heap_entry(page) != entry)
        return 0;
    size_t count = 0;
    for (size_t group = 0; group < class->groups; group++) {
        objects[group] = choose_by_age(entry, group, objects[group]);
        count += cpu_count_bits(objects[group]);
        atomic_store_explicit(&slab_candidates(entry)[group], objects[group], memory_order_relaxed);
        if (live[group])
            transitive_defer(page * PAGE + 64 * group * class->size, class->size,
                             live[group] & ~objects[group]);
        objects[group] |= live[group];
    }
    if (count || current_scope == SCOPE_TRANSITIVE)
        shadow_want_objects(page * PAGE, class->pages * PAGE, class->size, objects);
    return count * class->size;
}

static size_t lock_in_block(size_t page, page_entry entry) {
    bool is_freed = entry & LARGE_QUARANTINED, is_old = is_freed && ages_block_is_old(page);
    bool is_candidate = is_freed && !(is_old && current_scope == SCOPE_PARTIAL);
    if (is_old && !(entry & LARGE_PINNED))
        atomic_fetch_add(&old_total,
                         large_size(entry) / (entry & LARGE_DROPPED ? DROPPED_DISCOUNT : 1));
    if (is_freed)
        heap_set_entry(page, is_candidate ? entry | LARGE_CANDIDATE
                                          : entry & ~(page_entry)LARGE_CANDIDATE);
    if (!is_candidate && current_scope != SCOPE_TRANSITIVE)
        return 0;
    if (!is_candidate)
        transitive_defer(page * PAGE, 0, 1);
    shadow_want_pages(page * PAGE, large_page_count(entry) * PAGE, options.deep_tags);
    return is_candidate ? large_size(entry) : 0;
}

static size_t lock_in(size_t page, page_entry entry) {
    /* The heap may have grown since the sweep began, and pointers to the new part are not seen. */
    if (page + (is_slab(entry) ? slab_class(entry)->pages : large_page_count(entry)) > page_count)
        return 0;
    return is_slab(entry) ? lock_in_slab(page, entry) : lock_in_block(page, entry);
}

struct locked_in candidates_lock_in(size_t heap_size, enum scope scope) {
    current_scope = scope;
    atomic_store(&old_total, 0);
    shadow_reset(heap_size);
    size_t candidates = candidates_walk(lock_in);
    return (struct locked_in){candidates, atomic_load(&old_total)};
}

static void pin_small(struct worker *worker, page_entry entry, size_t offset) {
    size_t in_slab = slab_offset(entry, offset), index = slab_index(entry, in_slab);
    uint64_t bit = (uint64_t)1 << index % 64;
    if (!(atomic_fetch_and(&slab_candidates(entry)[index / 64], ~bit) & bit))
        return;
    /* Relaxed: only the winner of the bit touches this state. */
    if (slot_is(&slab_states(entry)[index], SLOT_QUARANTINED))
        atomic_store_explicit(&slab_states(entry)[index], SLOT_PINNED, memory_order_relaxed);
    size_t size = slab_class(entry)->size;
    uintptr_t start = heap.base + offset - in_slab + index * size;
    if (heap_scan_object(worker, (struct range){start, start + size}))
        return;
    atomic_fetch_or(&slab_candidates(entry)[index / 64], bit);
    shadow_leave_to_leader(offset / GRANULE);
}

static void pin_large(struct worker *worker, size_t page) {
    page_entry entry = heap_entry(page);
    do {
        if (is_slab(entry) || !(entry & LARGE_CANDIDATE))
            return;
    } while (!atomic_compare_exchange_weak(&heap.pages[page], &entry,
                                           (entry & ~(page_entry)LARGE_CANDIDATE) | LARGE_PINNED));
    if (!heap_scan_defers(entry) ||
        heap_scan_object(worker, heap_pages(page, large_page_count(entry))))
        return;
    heap_set_entry(page, entry);
    shadow_leave_to_leader(page * PAGE / GRANULE);
}

void candidates_pin(void *worker, size_t offset) {
    page_entry entry = heap_entry(offset / PAGE);
    if (is_slab(entry))
        pin_small(worker, entry, offset);
    else
        pin_large(worker, large_head_page(offset / PAGE, entry));
}
