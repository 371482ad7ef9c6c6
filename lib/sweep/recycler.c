#include "lib/sweep/recycler.h"

#include "lib/heap/ages.h"
#include "lib/sweep/candidates.h"
#include "lib/alloc/large.h"
#include "lib/heap/slab.h"
#include "lib/base/watch.h"
#include "platform/cpu.h"

#include <jemalloc/jemalloc_layer.h>
#include <string.h>

static void show_watchers(size_t page, page_entry entry, size_t group, uint64_t objects) {
    bool readable = !heap_any_altered(heap_pages(page, slab_class(entry)->pages));
    size_t size = slab_class(entry)->size;
    watch_releasing(heap.base + page * PAGE + 64 * group * size, size, objects, readable);
}

/* Something may have written to an object while it pointed to it. */
static void zero_once_pinned(size_t page, page_entry entry, size_t group, uint64_t objects) {
    size_t size = slab_class(entry)->size;
    objects &= cpu_gather_bit(slab_states(entry) + 64 * group, PINNED_BIT);
    for (; objects; objects &= objects - 1) {
        uintptr_t start =
            heap.base + page * PAGE + (64 * group + (size_t)__builtin_ctzll(objects)) * size;
        if (!heap_any_altered((struct range){start, start + size}))
            memset((void *)start, 0, size);
    }
}

/* Other threads are storing to the neighbouring states. jemalloc's lock orders these stores before
 * the objects' next use. */
static void mark_free(slot *states, uint64_t objects) {
    if (objects == UINT64_MAX) {
        memset((void *)states, SLOT_FREE, 64);
        return;
    }
    for (; objects; objects &= objects - 1)
        atomic_store_explicit(&states[__builtin_ctzll(objects)], SLOT_FREE, memory_order_relaxed);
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
        atomic_store_explicit(&slab_candidates(entry)[group], 0, memory_order_relaxed);
        if (watching.releases && objects[group])
            show_watchers(page, entry, group, objects[group]);
        ages_forget_objects(entry, group, objects[group]);
        zero_once_pinned(page, entry, group, objects[group]);
        mark_free(slab_states(entry) + 64 * group, objects[group]);
    }
    slab_header(entry)->given_back = 0;
    bool released = jemalloc_layer_release((void *)(heap.base + page * PAGE), objects);
    return released ? count * slab_class(entry)->size : 0;
}

static size_t give_back_sealed(size_t page, page_entry entry) {
    if (!is_slab(entry) && (entry & LARGE_SEALED))
        large_give_back(page, entry);
    return 0;
}

/* The block that was freed last is often pinned by a stale register, and for that one sweep. */
static void note_pinned_block(size_t page, page_entry entry) {
    page_entry second = heap_entry(page + 1);
    if (second & LARGE_LINGERING)
        give_back_sealed(page, entry);
    else
        heap_set_entry(page + 1, second | LARGE_LINGERING);
}

static size_t release(size_t page, page_entry entry) {
    if (is_slab(entry))
        return release_slab(page, entry);
    if ((entry & LARGE_PINNED) && !(entry & LARGE_CANDIDATE))
        note_pinned_block(page, entry);
    return (entry & LARGE_CANDIDATE) && large_release(page, entry) ? large_size(entry) : 0;
}

void recycler_give_back_sealed(void) {
    candidates_walk(give_back_sealed);
}

size_t recycler_release(void) {
    return candidates_walk(release);
}

static bool holds_only_candidates(page_entry entry, const uint64_t *objects) {
    for (size_t group = 0; group < slab_class(entry)->groups; group++)
        if (slab_objects_on_page(entry, group) & ~objects[group])
            return false;
    return true;
}

static void give_back_slab(size_t first_page, page_entry entry) {
    uint64_t objects[SLAB_MAX_GROUPS] = {0};
    size_t count = read_candidates(entry, objects);
    if (count == 0 || count == slab_header(entry)->given_back)
        return;
    slab_header(entry)->given_back = (uint32_t)count;
    size_t end = first_page + slab_class(entry)->pages;
    for (size_t page = first_page; page < end; page++) {
        size_t run = page;
        while (page < end && holds_only_candidates(heap_entry(page), objects))
            page++;
        if (run < page)
            heap_purge(heap_pages(run, page - run));
    }
}

static size_t give_back(size_t page, page_entry entry) {
    if (is_slab(entry))
        give_back_slab(page, entry);
    else
        large_give_back(page, entry);
    return 0;
}

void recycler_give_back_pages(void) {
    candidates_walk(give_back);
}
