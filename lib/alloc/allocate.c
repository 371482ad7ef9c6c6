#include "lib/alloc/allocate.h"

#include "lib/alloc/bulk.h"
#include "lib/alloc/large.h"
#include "lib/alloc/quarantine.h"
#include "lib/base/watch.h"
#include "lib/diagnose/misuse.h"
#include "lib/diagnose/scratch.h"
#include "lib/entry/bypass.h"
#include "lib/entry/startup.h"
#include "lib/heap/tags.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/leader.h"

#include <errno.h>

/* 0 for a large block. A size that is a multiple of the alignment gets a class that is one too. */
static unsigned class_for(size_t size, size_t alignment) {
    if (size >= SMALL_LIMIT || alignment > PAGE)
        return 0;
    size |= alignment - 1;
    return size < SMALL_LIMIT ? slabs.class_of[size / GRANULE] : 0;
}

size_t allocate_round_up(size_t size, size_t alignment) {
    if (!startup_ensure())
        return bypass_is_on ? size : 0;
    unsigned class_index = class_for(size, alignment);
    return class_index ? slabs.classes[class_index].size - 1U : large_round_up(size, alignment);
}

static void *take_fresh(size_t size, size_t alignment, bool zero) {
    unsigned class_index = class_for(size, alignment);
    if (!class_index)
        return large_allocate(size, alignment, zero);
    struct bin *bin = &cache.bins[class_index];
    void *object = bin->free ? cache_take(bin) : cache_refill(class_index);
    return object && zero ? bulk_set(object, 0, slabs.classes[class_index].size) : object;
}

static void *try_once(size_t size, size_t alignment, bool zero) {
    if (!tags_are_on())
        return take_fresh(size, alignment, zero);
    void *object = tags_reuse(allocate_round_up(size, alignment), alignment);
    if (!object)
        return tags_begin(take_fresh(size, alignment, zero));
    cache_count_allocated(align_up(allocate_round_up(size, alignment), GRANULE));
    return object;
}

static void *allocate_for(const void *caller, size_t size, size_t alignment, bool zero) {
    bool started = startup_ensure();
    if (UNLIKELY(bypass_is_on))
        return bypass_allocate(size, alignment, zero);
    if (UNLIKELY(scratch_is_on))
        return scratch_allocate(size, alignment);
    void *object = started ? try_once(size, alignment, zero) : NULL;
    /* Twice, since other threads may take what the first sweep releases. */
    for (int sweeps = 0; !object && sweeps < 2 && allocate_round_up(size, alignment); sweeps++) {
        cache_flush_count();
        leader_sweep(RECLAIM_ADDRESSES);
        object = try_once(size, alignment, zero);
    }
    if (!object)
        errno = ENOMEM;
    else if (watching.allocations)
        watch_allocated((void *)cpu_untag((uintptr_t)object), (uintptr_t)caller);
    return object;
}

/* The entry points end in a tail call, so this is their caller. */
void *allocate_any(size_t size, size_t alignment, bool zero) {
    return allocate_for(__builtin_return_address(0), size, alignment, zero);
}

size_t allocate_usable_size(const void *pointer) {
    size_t size = quarantine_live_size(pointer);
    if (LIKELY(size))
        return size;
    return bypass_is_on ? bypass_size(pointer) : scratch_size(pointer);
}

size_t allocate_checked_size(const void *pointer, const char *operation) {
    size_t size = allocate_usable_size(pointer);
    if (UNLIKELY(!size))
        misuse_resize(operation, pointer);
    return size;
}

/* Moving to a smaller place pays only if it frees about half. */
static bool stays_in_place(void *pointer, size_t usable, size_t size, bool zero) {
    if (size <= usable)
        return usable - size < usable / 2 + GRANULE;
    return usable >= LARGE_MIN && large_grow_in_place(pointer, size, zero);
}

void *allocate_resize(void *pointer, size_t size, size_t alignment, bool zero,
                      const char *operation) {
    if (UNLIKELY(bypass_is_on))
        return bypass_resize(pointer, size, alignment, zero);
    size_t usable = allocate_checked_size(pointer, operation);
    bool is_aligned = ((uintptr_t)pointer & (alignment - 1)) == 0;
    if (is_aligned && stays_in_place(pointer, usable, size, zero))
        return pointer;
    struct bin *bin = alignment <= GRANULE && !zero ? cache_ready_bin(size) : NULL;
    void *moved =
        bin ? cache_take(bin) : allocate_for(__builtin_return_address(0), size, alignment, zero);
    if (!moved)
        return is_aligned && size <= usable ? pointer : NULL;
    if (UNLIKELY(options.marking == MARKING_TRANSITIVE) && options.mode == MODE_CONCURRENT)
        cache_hold_moved(tags_strip(moved));
    size_t kept = min_size(usable, size);
    bulk_copy(moved, pointer, kept);
    heap_scan_moved(moved, kept);
    quarantine_free(pointer, operation);
    return moved;
}
