/* jemalloc's extended API, with no way past the quarantine. Arena and cache flags are ignored. */
#include "lib/alloc/allocate.h"
#include "lib/entry/bypass.h"
#include "lib/entry/export.h"
#include "lib/alloc/large.h"
#include "lib/alloc/quarantine.h"
#include "lib/entry/startup.h"

#include <jemalloc/jemalloc.h>

static size_t alignment_in(int flags) {
    return max_size((size_t)1 << (flags & 0x3f), GRANULE);
}

EXPORT void *mallocx(size_t size, int flags) {
    RETURN_IF_BYPASSED(mallocx, size, flags);
    return flags ? allocate_any(size, alignment_in(flags), flags & MALLOCX_ZERO) : allocate(size);
}

EXPORT void *rallocx(void *pointer, size_t size, int flags) {
    RETURN_IF_BYPASSED(rallocx, pointer, size, flags);
    return allocate_resize(pointer, size, alignment_in(flags), flags & MALLOCX_ZERO, "rallocx");
}

/* Never shrinks: that would free the tail at once. */
EXPORT size_t xallocx(void *pointer, size_t size, size_t extra, int flags) {
    RETURN_IF_BYPASSED(xallocx, pointer, size, extra, flags);
    size_t usable = allocate_checked_size(pointer, "xallocx");
    size_t most = size + min_size(extra, SIZE_MAX - size);
    bool zero = flags & MALLOCX_ZERO;
    if (most > usable && !large_grow_in_place(pointer, most, zero) && size > usable)
        large_grow_in_place(pointer, size, zero);
    return allocate_usable_size(pointer);
}

EXPORT size_t sallocx(const void *pointer, int flags) {
    (void)flags;
    return allocate_usable_size(pointer);
}

EXPORT size_t nallocx(size_t size, int flags) {
    RETURN_IF_BYPASSED(nallocx, size, flags);
    return allocate_round_up(size, alignment_in(flags));
}

EXPORT void dallocx(void *pointer, int flags) {
    RETURN_IF_BYPASSED(dallocx, pointer, flags);
    quarantine_free(pointer, "dallocx");
}

EXPORT void sdallocx(void *pointer, size_t size, int flags) {
    RETURN_IF_BYPASSED(sdallocx, pointer, size, flags);
    quarantine_free(pointer, "sdallocx");
}
