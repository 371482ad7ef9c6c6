#include "lib/heap/spares.h"

#include "platform/region.h"

#include <jemalloc/jemalloc_layer.h>

/* A kind is a size class, or CLASS_COUNT and a block's number of pages. */
#define LARGEST_BLOCK (256 * KIB)
#define KIND_COUNT (CLASS_COUNT + LARGEST_BLOCK / PAGE + 1)

/* A block, or one group of a slab. Relaxed: a taker's reading counts only if `top` has not changed.
 */
struct node {
    atomic_size_t offset; /* of the block or slab, plus the group's number */
    atomic_uint next;
};
static struct region nodes;

/* One cycle takes the odd nodes in turn, and the next the even ones. Node 0 stands for none. */
static atomic_uint next_node;
static atomic_bool is_renewing;

/* Amounts are in objects or blocks. */
static struct stack {
    _Alignas(64) _Atomic uint64_t top; /* a node, and above it a count of the changes */
    atomic_size_t asked, offered;      /* in this cycle */
    atomic_size_t room;
} stacks[KIND_COUNT];

void spares_create(void) {
    region_create(&nodes, GIB);
}

static struct node *node_at(uint64_t top) {
    return (struct node *)nodes.base + (uint32_t)top;
}

static uint64_t after(uint64_t top, unsigned node) {
    return ((top >> 32) + 1) << 32 | node;
}

/* Returns a node's offset, or 0. */
static size_t pop(struct stack *stack) {
    for (uint64_t top = atomic_load(&stack->top); (uint32_t)top;) {
        size_t offset = atomic_load_explicit(&node_at(top)->offset, memory_order_relaxed);
        unsigned next = atomic_load_explicit(&node_at(top)->next, memory_order_relaxed);
        if (atomic_compare_exchange_weak(&stack->top, &top, after(top, next)))
            return offset;
    }
    return 0;
}

/* Pushes the groups in one step, the first on top. */
static bool push(struct stack *stack, size_t offset, unsigned groups, size_t amount) {
    if (atomic_load(&stack->offered) >= atomic_load(&stack->room))
        return false;
    unsigned first = atomic_fetch_add(&next_node, 2 * groups), last = first + 2 * (groups - 1);
    if ((last + 1) * sizeof(struct node) > atomic_load(&nodes.size))
        return false;
    atomic_fetch_add(&stack->offered, amount);
    for (unsigned i = first; i <= last; i += 2) {
        atomic_store_explicit(&node_at(i)->offset, offset + (i - first) / 2, memory_order_relaxed);
        atomic_store_explicit(&node_at(i)->next, i + 2, memory_order_relaxed);
    }
    uint64_t top = atomic_load(&stack->top);
    do
        atomic_store_explicit(&node_at(last)->next, (uint32_t)top, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&stack->top, &top, after(top, first)));
    return true;
}

static size_t objects_in(const struct size_class *class) {
    return class->pages * PAGE / class->size;
}

static size_t amount_in_node(unsigned kind) {
    return kind < CLASS_COUNT ? min_size(objects_in(&slabs.classes[kind]), 64) : 1;
}

static void *open_group(unsigned class_index, size_t offset, unsigned *first, uint64_t *objects) {
    *first = (unsigned)(offset % SLAB_MAX_GROUPS * 64);
    size_t count = min_size(objects_in(&slabs.classes[class_index]) - *first, 64);
    *objects = UINT64_MAX >> (64 - count);
    return (void *)(heap.base + align_down(offset, PAGE));
}

/* Only a guess rests on the count, so updates that race may be lost. */
void spares_note_claim(unsigned kind, size_t count) {
    atomic_size_t *asked = &stacks[kind].asked;
    atomic_store_explicit(asked, atomic_load(asked) + count, memory_order_relaxed);
}

void *spares_take_objects(unsigned class_index, unsigned *first, uint64_t *objects) {
    size_t offset = pop(&stacks[class_index]);
    if (!offset)
        return NULL;
    void *slab = open_group(class_index, offset, first, objects);
    spares_note_claim(class_index, cpu_count_bits(*objects));
    return slab;
}

static unsigned kind_of_block(size_t size) {
    return (unsigned)(CLASS_COUNT + size / PAGE);
}

void *spares_take_block(size_t size) {
    if (size > LARGEST_BLOCK)
        return NULL;
    spares_note_claim(kind_of_block(size), 1);
    size_t offset = pop(&stacks[kind_of_block(size)]);
    return offset ? (void *)(heap.base + offset) : NULL;
}

bool spares_keep_slab(size_t page, page_entry entry) {
    const struct size_class *class = slab_class(entry);
    return push(&stacks[slab_class_index(entry)], page * PAGE, class->groups, objects_in(class));
}

bool spares_keep_block(void *block, size_t size) {
    return size <= LARGEST_BLOCK && push(&stacks[kind_of_block(size)], heap_offset(block), 1, 1);
}

static void give_back(unsigned kind, size_t offset) {
    if (kind >= CLASS_COUNT) {
        jemalloc_layer_release_large((void *)(heap.base + offset), jemalloc_layer_resident);
        return;
    }
    unsigned first;
    uint64_t objects;
    void *slab = open_group(kind, offset, &first, &objects);
    slab_give_back(slab, first / 64, objects);
}

void spares_flush(void) {
    for (unsigned kind = 1; kind < KIND_COUNT; kind++) {
        for (size_t offset; (offset = pop(&stacks[kind])) != 0;)
            give_back(kind, offset);
        atomic_store_explicit(&stacks[kind].offered, 0, memory_order_relaxed);
    }
}

/* Returns the first of the nodes that it has taken off. */
static unsigned take_all(struct stack *stack) {
    uint64_t top = atomic_load(&stack->top);
    while ((uint32_t)top && !atomic_compare_exchange_weak(&stack->top, &top, after(top, 0)))
        continue;
    return (uint32_t)top;
}

/* Cycles vary, so there is room for a little more than the last one took. */
static void renew(unsigned kind) {
    struct stack *stack = &stacks[kind];
    unsigned node = take_all(stack);
    size_t asked = atomic_exchange(&stack->asked, 0);
    atomic_store(&stack->room, asked + asked / 4);
    atomic_store(&stack->offered, 0);
    for (; node; node = atomic_load(&node_at(node)->next)) {
        size_t offset = atomic_load(&node_at(node)->offset);
        if (!push(stack, offset, 1, amount_in_node(kind)))
            give_back(kind, offset);
    }
}

void spares_begin_cycle(void) {
    size_t needed = KIND_COUNT * SLAB_MAX_GROUPS;
    for (unsigned kind = 1; kind < KIND_COUNT; kind++)
        needed += 2 * atomic_load(&stacks[kind].asked) / amount_in_node(kind);
    region_grow(&nodes, min_size(2 * needed * sizeof(struct node), GIB));
    atomic_store(&is_renewing, true);
    atomic_store(&next_node, atomic_load(&next_node) % 2 + 1);
    for (unsigned kind = 1; kind < KIND_COUNT; kind++)
        if (atomic_load(&stacks[kind].asked) || atomic_load(&stacks[kind].room))
            renew(kind);
    atomic_store(&is_renewing, false);
}

/* Some stacks would still use the nodes that the next cycle takes. */
void spares_forget(void) {
    if (!atomic_load(&is_renewing))
        return;
    for (unsigned kind = 1; kind < KIND_COUNT; kind++)
        take_all(&stacks[kind]);
    atomic_store(&is_renewing, false);
}

size_t spares_size(void) {
    size_t total = 0;
    for (unsigned kind = 1; kind < KIND_COUNT; kind++)
        if ((uint32_t)atomic_load(&stacks[kind].top))
            total += excess(atomic_load(&stacks[kind].offered), atomic_load(&stacks[kind].asked)) *
                     (kind < CLASS_COUNT ? slabs.classes[kind].size : (kind - CLASS_COUNT) * PAGE);
    return total;
}
