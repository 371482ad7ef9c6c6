#include "lib/alloc/quarantine.h"

#include "lib/alloc/bulk.h"
#include "lib/alloc/large.h"
#include "lib/base/watch.h"
#include "lib/heap/tags.h"
#include "lib/sweep/leader.h"

static bool starts_live_object(const void *pointer, const struct object *object) {
    return object->is_live && object->start == tags_strip(pointer) &&
           tags_match((uintptr_t)pointer, object);
}

size_t quarantine_other_size(const void *pointer) {
    struct object object = object_containing(tags_strip(pointer));
    return starts_live_object(pointer, &object) ? object.size : 0;
}

/* Returns false if another thread has freed it meanwhile. */
static bool free_object(const struct object *object) {
    watch_freed((void *)object->start);
    if (atomic_load_explicit(&cache.moved, memory_order_relaxed) == object->start)
        atomic_store(&cache.moved, 0);
    enum tags_fate fate = tags_are_on() ? tags_advance(object) : TAGS_SPENT;
    if (fate == TAGS_POOL_GREW && options.background)
        leader_request(false);
    if (fate == TAGS_KEPT || fate == TAGS_POOL_GREW)
        cache.deallocated += align_up(object->size, GRANULE);
    if (fate != TAGS_SPENT)
        return fate != TAGS_STALE;
    if (!object->state)
        return large_free(object_page(object), object->entry);
    quarantine_free_bulky((void *)object->start, object->size + 1, object->state);
    return true;
}

bool quarantine_free_other(void *pointer) {
    struct object object = object_containing(tags_strip(pointer));
    return starts_live_object(pointer, &object) && free_object(&object);
}

void quarantine_free_bulky(void *object, size_t size, slot *state) {
    /* The program may have left the object's own pages protected. */
    uintptr_t start = (uintptr_t)object;
    if (size >= PAGE && !heap_restore((struct range){start, start + size}))
        return;
    if (STUDY_ALLOWS(zero))
        bulk_set(object, 0, size);
    quarantine_publish(state, size);
}
