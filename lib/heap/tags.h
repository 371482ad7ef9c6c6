/* Memory tags (Arm's MTE). An object's pointer and memory have a tag from 1 to 15, and free moves
 * the memory's on to the next. Its slot then waits in a pool for the next request of its size,
 * until it has had all fifteen; only then does it go to quarantine. Memory in quarantine and in
 * jemalloc's hands has tag 0, as have blocks from `large` up, which free makes inaccessible.
 *
 * A slot leaves the pool only for the program or for quarantine, so its tags start again only after
 * a sweep has found no pointer to it. For the program's threads unless a comment says otherwise. */
#pragma once

#include "lib/heap/object.h"
#include "platform/cpu.h"

extern HIDDEN bool tags_are_enabled;

static inline bool tags_are_on(void) {
    return CPU_CAN_TAG && tags_are_enabled;
}

/* For start-up: the first before the heap is created, and the second after. */
void tags_start(void);
void tags_create_table(void);

/* A zeroed object from the pool, with its tag, or NULL. */
void *tags_reuse(size_t usable_size, size_t alignment);

/* Gives an object that comes from jemalloc its first tag. NULL stays NULL. */
void *tags_begin(void *object);

/* Whether the pointer has the tag that the live object has now, or had earlier. */
bool tags_match(uintptr_t pointer, const struct object *object);
bool tags_were_used(uintptr_t pointer, const struct object *object);

enum tags_fate {
    TAGS_KEPT,      /* it is in the pool */
    TAGS_POOL_GREW, /* the same, and the pool has passed another MiB */
    TAGS_SPENT,     /* it is still live, with tag 0, for the caller to quarantine */
    TAGS_STALE,     /* another thread has freed it meanwhile */
};
enum tags_fate tags_advance(const struct object *object);

/* Any thread: quarantines the slots that have waited since the last call, or all. Returns their
 * size. */
size_t tags_retire(bool all);

/* For the forking thread. */
void tags_lock_all(void);
void tags_unlock_all(void);

static inline uintptr_t tags_strip(const void *pointer) {
    return tags_are_on() ? cpu_untag((uintptr_t)pointer) : (uintptr_t)pointer;
}

/* Around a sweep's reading of the heap. */
static inline void tags_suspend_checks(bool suspend) {
    if (tags_are_on())
        cpu_suspend_tag_checks(suspend);
}
