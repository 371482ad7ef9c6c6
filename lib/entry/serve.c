#include "lib/entry/serve.h"

#include "lib/alloc/allocate.h"
#include "lib/alloc/tagged.h"
#include "lib/diagnose/misuse.h"
#include "lib/diagnose/scratch.h"
#include "lib/heap/tags.h"

#include <errno.h>

__attribute__((noinline)) static void *allocate_slowly(const void *caller, size_t size,
                                                       size_t alignment, bool zero) {
    bool started = startup_ensure();
    if (UNLIKELY(bypass_is_on))
        return bypass_allocate(size, alignment, zero);
    if (UNLIKELY(scratch_is_on))
        return scratch_allocate(size, alignment);
    void *object = started ? allocate_object(size, alignment, zero, caller) : NULL;
    if (!object)
        errno = ENOMEM;
    return object;
}

__attribute__((noinline)) static void *allocate_tagged(const void *caller, size_t size,
                                                       size_t alignment, bool zero) {
    void *object = alignment <= GRANULE && !scratch_is_on ? tagged_allocate(size, zero) : NULL;
    return object ? object : allocate_slowly(caller, size, alignment, zero);
}

static void *allocate_for(const void *caller, size_t size, size_t alignment, bool zero) {
    return (tags_are_on() ? allocate_tagged : allocate_slowly)(caller, size, alignment, zero);
}

/* The entry points end in a tail call, so this is their caller. */
void *serve_any(size_t size, size_t alignment, bool zero) {
    return allocate_for(__builtin_return_address(0), size, alignment, zero);
}

size_t serve_usable_size(const void *pointer) {
    size_t size = quarantine_live_size(pointer);
    if (LIKELY(size))
        return size;
    return bypass_is_on ? bypass_size(pointer) : scratch_size(pointer);
}

size_t serve_checked_size(const void *pointer, const char *operation) {
    size_t size = serve_usable_size(pointer);
    if (UNLIKELY(!size))
        misuse_resize(operation, pointer);
    return size;
}

void *serve_resize(void *pointer, size_t size, size_t alignment, bool zero, const char *operation) {
    if (UNLIKELY(bypass_is_on))
        return bypass_resize(pointer, size, alignment, zero);
    size_t usable = serve_checked_size(pointer, operation);
    bool is_aligned = ((uintptr_t)pointer & (alignment - 1)) == 0;
    if (is_aligned && allocate_in_place(pointer, usable, size, zero))
        return pointer;
    struct bin *bin = alignment <= GRANULE && !zero ? cache_ready_bin(size) : NULL;
    void *moved =
        bin ? cache_take(bin) : allocate_for(__builtin_return_address(0), size, alignment, zero);
    if (!moved)
        return is_aligned && size <= usable ? pointer : NULL;
    allocate_move(moved, pointer, min_size(usable, size));
    serve_free(pointer, operation);
    return moved;
}

void serve_free_slowly(void *pointer, const char *operation) {
    if ((tags_are_on() && tagged_free(pointer)) || quarantine_free_other(pointer) ||
        scratch_size(pointer))
        return;
    if (!startup_ensure() && bypass_is_on)
        bypass_free(pointer);
    else
        misuse_free(operation, pointer);
}
