#include "lib/alloc/arena.h"

#include "lib/heap/heap.h"

#include <jemalloc/jemalloc.h>

/* A smaller heap has too few pages to be worth it. */
#define WORTH_SPARING (16 * MIB)

_Thread_local bool arena_is_inherited;

void arena_note_fork(void) {
    arena_is_inherited = heap_size() >= WORTH_SPARING;
}

void arena_leave_inherited(void) {
    arena_is_inherited = false;
    unsigned arena;
    size_t size = sizeof arena;
    if (ms_je_mallctl("arenas.create", &arena, &size, NULL, 0) == 0)
        ms_je_mallctl("thread.arena", NULL, NULL, &arena, size);
}
