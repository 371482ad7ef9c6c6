#include "lib/entry/bypass.h"

#include "lib/base/options.h"
#include "sweeper/shadow.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

bool bypass_is_on;

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    size_t (*malloc_usable_size)(const void *);
} other;

/* A dlsym that succeeds does not allocate. */
#define FIND(name) ((other.name = dlsym(RTLD_NEXT, #name)) != NULL)

bool bypass_start(void) {
    bypass_is_on = FIND(malloc) && FIND(calloc) && FIND(memalign) && FIND(realloc) && FIND(free) &&
                   FIND(malloc_usable_size);
    options.mode = bypass_is_on ? MODE_CONCURRENT : options.mode; /* no wrapper has to wait */
    return bypass_is_on;
}

void *bypass_allocate(size_t size, size_t alignment, bool zero) {
    if (alignment <= GRANULE)
        return zero ? other.calloc(1, size) : other.malloc(size);
    void *object = other.memalign(alignment, size);
    return object && zero ? memset(object, 0, size) : object;
}

void *bypass_resize(void *pointer, size_t size, size_t alignment, bool zero) {
    if (alignment <= GRANULE && !zero)
        return other.realloc(pointer, size);
    void *moved = bypass_allocate(size, alignment, zero);
    if (moved) {
        memcpy(moved, pointer, min_size(size, bypass_size(pointer)));
        other.free(pointer);
    }
    return moved;
}

void bypass_free(void *pointer) {
    other.free(pointer);
}

size_t bypass_size(const void *pointer) {
    return other.malloc_usable_size(pointer);
}

void *bypass_find(const char *name, void *_Atomic *known) {
    if (!bypass_is_on || atomic_load(known))
        return atomic_load(known);
    int saved_errno = errno;
    atomic_store(known, dlsym(RTLD_NEXT, name));
    if (!atomic_load(known))
        dlerror();
    errno = saved_errno;
    return atomic_load(known);
}
