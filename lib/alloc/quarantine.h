/* free: validates, zeroes and quarantines. For the program's threads. It takes no lock, keeps
 * errno, is no cancellation point and needs little stack. */
#pragma once

#include "lib/alloc/cache.h"
#include "lib/base/options.h"

#include <string.h>

#define INLINE_ZERO_LIMIT 128

/* The slow paths of the functions below. */
size_t quarantine_other_size(const void *pointer);
void quarantine_free_other(void *pointer, const char *operation);
void quarantine_free_bulky(void *object, size_t size, slot *state);

/* The usable size of the live object that starts at `pointer`, or 0. */
static inline size_t quarantine_live_size(const void *pointer) {
    size_t offset = heap_offset(pointer);
    page_entry entry = heap_entry_at(offset);
    return LIKELY(slab_find_live(entry, offset)) ? slab_class(entry)->size - 1U
                                                 : quarantine_other_size(pointer);
}

/* Zeroes 16 to 128 bytes, a multiple of 16, with stores that overlap in place of a loop. */
static inline void quarantine_zero(char *object, size_t size) {
    if (size <= 64) {
        size_t middle = size / 2 & ~(GRANULE - 1), last = size - GRANULE;
        memset(object, 0, GRANULE);
        memset(object + middle, 0, GRANULE);
        memset(object + last - middle, 0, GRANULE);
        memset(object + last, 0, GRANULE);
    } else {
        memset(object, 0, 64);
        memset(object + size - 64, 0, 64);
    }
}

/* Release: a sweep that sees the state may hand the object on, so the zeroing must be over. */
static inline void quarantine_publish(slot *state, size_t size) {
    atomic_store_explicit(state, SLOT_QUARANTINED, memory_order_release);
    cache_count_freed(size);
}

static inline void quarantine_free(void *pointer, const char *operation) {
    size_t offset = heap_offset(pointer);
    page_entry entry = heap_entry_at(offset);
    slot *state = slab_find_live(entry, offset);
    size_t size = slab_class(entry)->size;
    if (UNLIKELY(!state)) {
        if (pointer)
            quarantine_free_other(pointer, operation);
    } else if (size > INLINE_ZERO_LIMIT) {
        quarantine_free_bulky(pointer, size, state);
    } else {
        if (STUDY_ALLOWS(zero))
            quarantine_zero(pointer, size);
        quarantine_publish(state, size);
    }
}
