#include "lib/sweep/recycler.h"

#include "lib/base/watch.h"
#include "lib/heap/guard_pool.h"
#include "lib/heap/seal.h"
#include "lib/heap/spares.h"
#include "lib/heap/state.h"
#include "lib/sweep/candidates.h"
#include "lib/sweep/give_back.h"

#include <jemalloc/jemalloc_layer.h>
#include <string.h>

static atomic_size_t weightless; /* bytes released beyond their weight */
static bool pins_lose_pages;

static void show_watchers(size_t page, page_entry entry, size_t group, uint64_t objects) {
    bool readable = !heap_any_altered(heap_pages(page, slab_class(entry)->pages));
    size_t size = slab_class(entry)->size;
    watch_releasing(heap.base + page * PAGE + 64 * group * size, size, objects, readable);
}

/* Something may have written to an object while it pointed to it. */
static void zero_once_pinned(size_t page, page_entry entry, size_t group, uint64_t objects) {
    size_t size = slab_class(entry)->size;
    objects &= slab_objects_with(entry, group, PINNED_BIT);
    for (; objects; objects &= objects - 1) {
        uintptr_t start =
            heap.base + page * PAGE + (64 * group + (size_t)__builtin_ctzll(objects)) * size;
        if (!heap_any_altered((struct range){start, start + size}))
            memset((void *)start, 0, size);
    }
}

static size_t read_candidates(page_entry entry, uint64_t objects[SLAB_MAX_GROUPS]) {
    size_t count = 0;
    for (size_t group = 0; group < slab_class(entry)->groups; group++) {
        objects[group] = atomic_load_explicit(&slab_candidates(entry)[group], memory_order_relaxed);
        count += cpu_count_bits(objects[group]);
    }
    return count;
}

static size_t release_slab(size_t page, page_entry entry) {
    uint64_t objects[SLAB_MAX_GROUPS] = {0};
    size_t count = read_candidates(entry, objects);
    if (count == 0)
        return 0;
    for (size_t group = 0; group < slab_class(entry)->groups; group++) {
        if (watching.releases && objects[group])
            show_watchers(page, entry, group, objects[group]);
        zero_once_pinned(page, entry, group, objects[group]);
        state_release(entry, group, objects[group]);
    }
    slab_header(entry)->given_back = 0;
    size_t size = count * slab_class(entry)->size;
    bool released = (size == slab_class(entry)->pages * PAGE && spares_keep_slab(page, entry)) ||
                    jemalloc_layer_release((void *)(heap.base + page * PAGE), objects);
    return released ? size : 0;
}

static size_t release_block(size_t page, page_entry head) {
    struct range pages = large_pages(page, head);
    watch_releasing(pages.start, range_size(pages), 1, !(head & (LARGE_SEALED | LARGE_DROPPED)));
    jemalloc_layer_pages_t state;
    if (!guard_pool_lift(page, head) || !seal_lift(page, head, &state))
        return 0;
    size_t weight = large_weight(page, head);
    state_release_block(page);
    void *block = (void *)(pages.start + large_start_in_page(head));
    bool is_plain = state == jemalloc_layer_resident && !(head & LARGE_SEALED);
    if (!is_plain || !spares_keep_block(block, large_size(head)))
        jemalloc_layer_release_large(block, state);
    if (state == jemalloc_layer_unmapped)
        heap_forget(pages);
    if (weight != large_size(head))
        atomic_fetch_add(&weightless, large_size(head) - weight);
    return weight;
}

/* Many pins last for one sweep only, as by a stale register, and those objects keep their pages. */
static bool pins_have_lasted(page_entry entry) {
    _Atomic uint8_t *left = &slab_header(entry)->pins_are_new;
    uint8_t before = atomic_load_explicit(left, memory_order_relaxed);
    if (before)
        atomic_store_explicit(left, before - 1, memory_order_relaxed);
    return before == 1;
}

static size_t release(size_t page, page_entry entry) {
    if (!is_slab(entry) && (entry & LARGE_CANDIDATE))
        return release_block(page, entry);
    if (pins_lose_pages &&
        (is_slab(entry) ? pins_have_lasted(entry)
                        : (entry & LARGE_PINNED) && state_note_block_lingers(page)))
        give_back_pinned(page, entry);
    return is_slab(entry) ? release_slab(page, entry) : 0;
}

struct load recycler_release(bool give_back_pins) {
    pins_lose_pages = give_back_pins;
    size_t weight = candidates_walk(release);
    return (struct load){weight + atomic_exchange(&weightless, 0), weight};
}
