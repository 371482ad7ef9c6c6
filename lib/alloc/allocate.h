/* Allocation and resizing, behind every entry point. For the program's threads. Alignments are
 * powers of two. Failure sets errno to ENOMEM, and success leaves it alone. */
#pragma once

#include "lib/alloc/cache.h"

/* Any request at all. If memory runs out, it sweeps and tries again. */
void *allocate_any(size_t size, size_t alignment, bool zero);

/* The usable size that such a request would get, or 0 if it could never be met. */
size_t allocate_round_up(size_t size, size_t alignment);

/* Stays in place, grows in place, or copies and quarantines. With `zero`, the bytes past the old
 * usable size are zero. Aborts if `pointer` is not a live object. */
void *allocate_resize(void *pointer, size_t size, size_t alignment, bool zero,
                      const char *operation);

/* The usable size of a live object. For any other pointer, the first gives 0; the second aborts. */
size_t allocate_usable_size(const void *pointer);
size_t allocate_checked_size(const void *pointer, const char *operation);

static inline void *allocate(size_t size) {
    struct bin *bin = cache_ready_bin(size);
    return LIKELY(bin) ? cache_take(bin) : allocate_any(size, GRANULE, false);
}
