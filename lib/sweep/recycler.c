#include "lib/sweep/recycler.h"

#include "lib/base/watch.h"
#include "lib/heap/ages.h"
#include "lib/heap/seal.h"
#include "lib/heap/state.h"
#include "lib/sweep/candidates.h"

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
        ages_forget_objects(entry, group, objects[group]);
        zero_once_pinned(page, entry, group, objects[group]);
        state_release(entry, group, objects[group]);
    }
    slab_header(entry)->given_back = 0;
    bool released = jemalloc_layer_release((void *)(heap.base + page * PAGE), objects);
    return released ? count * slab_class(entry)->size : 0;
}

static size_t give_back_sealed(size_t page, page_entry entry) {
    if (!is_slab(entry) && (entry & LARGE_SEALED))
        seal_drop_pages(page, entry);
    return 0;
}

static size_t release_block(size_t page, page_entry head) {
    struct range pages = large_pages(page, head);
    watch_releasing(pages.start, range_size(pages), 1, !(head & (LARGE_SEALED | LARGE_DROPPED)));
    jemalloc_layer_pages_t state;
    if (!seal_lift(page, head, &state))
        return 0;
    state_release_block(page);
    jemalloc_layer_release_large((void *)(pages.start + large_start_in_page(head)), state);
    if (state == jemalloc_layer_unmapped)
        heap_forget(pages);
    return large_size(head);
}

static size_t release(size_t page, page_entry entry) {
    if (is_slab(entry))
        return release_slab(page, entry);
    if (entry & LARGE_CANDIDATE)
        return release_block(page, entry);
    /* The block that was freed last is often pinned by a stale register, and for that one sweep. */
    if ((entry & LARGE_PINNED) && state_note_block_lingers(page))
        give_back_sealed(page, entry);
    return 0;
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
        seal_drop_pages(page, entry);
    return 0;
}

void recycler_give_back_pages(void) {
    candidates_walk(give_back);
}
