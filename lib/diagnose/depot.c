#include "lib/diagnose/depot.h"

#include "lib/heap/heap.h"
#include "platform/region.h"

#include <string.h>

#define BUCKET_BITS 16
#define SHORT_DEPTH 6

struct entry {
    stack_id next;
    struct stack stack;
};

/* Entry 0 is not used. A bucket's store publishes its entry, which then never changes. */
static struct list entries;
static struct region buckets;
static size_t most_entries;

void depot_create(size_t capacity) {
    list_create(&entries, 4 * GIB);
    most_entries = capacity / sizeof(struct entry);
    entries.count = 1;
    region_create(&buckets, sizeof(stack_id) << BUCKET_BITS);
    region_grow(&buckets, buckets.capacity);
}

static struct entry *entry_at(stack_id id) {
    return (struct entry *)entries.region.base + id;
}

const struct stack *depot_stack(stack_id id) {
    static const struct stack none;
    return id ? &entry_at(id)->stack : &none;
}

static bool same_frames(const struct stack *a, const struct stack *b) {
    return a->depth == b->depth && memcmp(a->frames, b->frames, a->depth * sizeof *a->frames) == 0;
}

static stack_id search(stack_id id, const struct stack *stack) {
    while (id && !same_frames(&entry_at(id)->stack, stack))
        id = entry_at(id)->next;
    return id;
}

static stack_id find_or_add(const struct stack *stack, size_t limit) {
    uint64_t hash = 0;
    for (size_t i = 0; i < stack->depth; i++)
        hash = (hash ^ hash >> 32 ^ stack->frames[i]) * 0x9e3779b97f4a7c15;
    _Atomic stack_id *bucket = (_Atomic stack_id *)buckets.base + (hash >> (64 - BUCKET_BITS));
    stack_id id = search(atomic_load(bucket), stack);
    if (id)
        return id;
    lock_acquire(&heap_lock);
    id = search(atomic_load(bucket), stack);
    struct entry *entry =
        id || entries.count >= limit ? NULL : list_append(&entries, sizeof *entry);
    if (entry) {
        *entry = (struct entry){atomic_load(bucket), *stack};
        id = (stack_id)(entry - entry_at(0));
        atomic_store(bucket, id);
    }
    lock_release(&heap_lock);
    return id;
}

stack_id depot_store(const struct stack *stack) {
    if (!stack->depth || !atomic_load(&buckets.size))
        return 0;
    stack_id id = find_or_add(stack, most_entries / 2);
    if (id)
        return id;
    struct stack innermost = *stack;
    innermost.depth = min_size(stack->depth, SHORT_DEPTH);
    return find_or_add(&innermost, most_entries);
}
