#include "lib/heap/tags.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/heap/object_table.h"
#include "lib/heap/state.h"
#include "sweeper/exclusions.h"

#define TAG_COUNT 15

/* Four sizes for each power of two, as in jemalloc. */
#define POOL_COUNT (4 * 42)

bool tags_are_enabled;

/* It belongs to the pool while the slot is there, and otherwise to the object's owner. */
struct record {
    uint32_t next_low; /* the next slot in the pool, as its granule's number */
    uint8_t next_high;
    _Atomic uint8_t live_tag; /* 0 unless the program has it */
    uint8_t first_tag, uses;
};

static struct pool {
    _Alignas(64) struct lock lock;
    size_t first, count, fewest; /* the first is a granule's number, or 0 */
} pools[POOL_COUNT];

static struct object_table records;

void tags_start(void) {
    tags_are_enabled = options.tags != TAGS_OFF && cpu_start_tag_checks(options.tags == TAGS_SYNC);
    if (options.tags != TAGS_OFF && !tags_are_enabled)
        report_line("tags=%s needs an Arm CPU and kernel with MTE; using the normal mode",
                    tags_names[options.tags]);
    stats_note(FACT_tags, tags_names[tags_are_enabled ? options.tags : TAGS_OFF]);
}

void tags_create_table(void) {
    if (tags_are_on())
        object_table_create(&records, sizeof(struct record));
}

static struct pool *pool_for(size_t usable_size) {
    size_t size = align_up(usable_size, GRANULE), power = 63 - (size_t)__builtin_clzll(size);
    return &pools[4 * power + (size >> (power - 2) & 3)];
}

static struct range tagged_part(const struct object *object) {
    return (struct range){object->start, object->start + align_up(object->size, GRANULE)};
}

static unsigned tag_of_use(const struct record *record, unsigned use) {
    return (record->first_tag - 1 + use) % TAG_COUNT + 1;
}

static void *hand_out(const struct object *object, struct record *record) {
    unsigned tag = tag_of_use(record, record->uses++);
    state_hand_out_tagged(object);
    atomic_store(&record->live_tag, (uint8_t)tag);
    return (void *)(object->start | (uintptr_t)tag << CPU_TAG_SHIFT);
}

/* Without memory for a record, an object goes without a tag, and straight to quarantine. */
void *tags_begin(void *pointer) {
    struct object object = object_containing((uintptr_t)pointer);
    bool is_tagged = pointer && object.size < options.large;
    struct record *record =
        is_tagged ? object_table_make(&records, &object) : object_table_find(&records, &object);
    if (record)
        *record = (struct record){.first_tag = (uint8_t)(is_tagged ? cpu_random_tag() : 0)};
    if (!record || !is_tagged)
        return pointer;
    cpu_set_tags(tagged_part(&object), record->first_tag, false);
    return hand_out(&object, record);
}

/* The caller holds the lock. */
static struct object pop(struct pool *pool) {
    struct object object = object_containing(heap.base + pool->first * GRANULE);
    const struct record *record = object_table_find(&records, &object);
    pool->first = (size_t)record->next_high << 32 | record->next_low;
    pool->fewest = min_size(pool->fewest, --pool->count);
    return object;
}

void *tags_reuse(size_t usable_size, size_t alignment) {
    if (usable_size == 0 || usable_size >= options.large)
        return NULL;
    struct pool *pool = pool_for(usable_size);
    void *pointer = NULL;
    lock_acquire(&pool->lock);
    if (pool->first && (heap.base + pool->first * GRANULE) % alignment == 0) {
        struct object object = pop(pool);
        pointer = hand_out(&object, object_table_find(&records, &object));
    }
    lock_release(&pool->lock);
    return pointer;
}

bool tags_match(uintptr_t pointer, const struct object *object) {
    const struct record *record = tags_are_on() ? object_table_find(&records, object) : NULL;
    if (!record || !record->uses)
        return pointer >> CPU_TAG_SHIFT == 0;
    unsigned tag = atomic_load(&record->live_tag);
    return tag && pointer >> CPU_TAG_SHIFT == tag;
}

bool tags_were_used(uintptr_t pointer, const struct object *object) {
    const struct record *record = object_table_find(&records, object);
    for (unsigned use = 0; record && use < record->uses; use++)
        if (tag_of_use(record, use) == pointer >> CPU_TAG_SHIFT)
            return true;
    return false;
}

/* Returns how many are in the pool then. */
static size_t push(const struct object *object, struct record *record) {
    state_enter_pool(object);
    struct pool *pool = pool_for(object->size);
    lock_acquire(&pool->lock);
    record->next_low = (uint32_t)pool->first;
    record->next_high = (uint8_t)(pool->first >> 32);
    pool->first = (object->start - heap.base) / GRANULE;
    size_t count = ++pool->count;
    lock_release(&pool->lock);
    return count;
}

enum tags_fate tags_advance(const struct object *object) {
    struct record *record = object_table_find(&records, object);
    if (!record || !record->uses)
        return TAGS_SPENT;
    if (!atomic_exchange(&record->live_tag, 0))
        return TAGS_STALE;
    exclusions_cancel(tagged_part(object));
    if (!heap_restore(tagged_part(object))) /* such pages can serve no other object */
        return TAGS_KEPT;
    bool is_spent = record->uses == TAG_COUNT;
    cpu_set_tags(tagged_part(object), is_spent ? 0 : tag_of_use(record, record->uses), !is_spent);
    if (is_spent)
        return TAGS_SPENT;
    size_t pooled = push(object, record) * object->size;
    return pooled / MIB != (pooled - object->size) / MIB ? TAGS_POOL_GREW : TAGS_KEPT;
}

size_t tags_retire(bool all) {
    size_t bytes = 0;
    for (struct pool *pool = pools; tags_are_on() && pool < pools + POOL_COUNT; pool++) {
        lock_acquire(&pool->lock);
        for (size_t left = all ? pool->count : pool->fewest; left > 0; left--) {
            struct object object = pop(pool);
            cpu_set_tags(tagged_part(&object), 0, false);
            state_quarantine_pooled(&object);
            bytes += range_size(tagged_part(&object));
        }
        pool->fewest = pool->count;
        lock_release(&pool->lock);
    }
    return bytes;
}

void tags_lock_all(void) {
    for (size_t i = 0; tags_are_on() && i < POOL_COUNT; i++)
        lock_acquire(&pools[i].lock);
}

void tags_unlock_all(void) {
    for (size_t i = 0; tags_are_on() && i < POOL_COUNT; i++)
        lock_release(&pools[i].lock);
}
