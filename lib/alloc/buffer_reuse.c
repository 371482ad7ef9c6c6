#include "lib/alloc/buffer_reuse.h"

#include "platform/range.h"

#include <stdatomic.h>

/* jemalloc itself gives back the pages of anything larger. */
#define MAX_BLOCK (8 * MIB)

/* How many freed blocks must have been replaced first. */
#define WARM_UP 32

/* Only a guess rests on these, so updates that race may be lost. */
static atomic_size_t freed, replaced; /* bytes; the second have not yet been freed again */
static atomic_size_t warm_up_left = WARM_UP;

static atomic_size_t recent_sizes[8], turn;

static void add_up_to(atomic_size_t *count, size_t amount, size_t limit) {
    atomic_store_explicit(count, min_size(atomic_load(count) + amount, limit),
                          memory_order_relaxed);
}

static size_t take_up_to(atomic_size_t *count, size_t amount) {
    size_t held = atomic_load(count);
    atomic_store_explicit(count, excess(held, amount), memory_order_relaxed);
    return min_size(held, amount);
}

void buffer_reuse_note_allocated(size_t size) {
    size_t next = atomic_load(&turn) + 1;
    atomic_store_explicit(&turn, next, memory_order_relaxed);
    atomic_store_explicit(&recent_sizes[next % COUNT_OF(recent_sizes)], size, memory_order_relaxed);
    if (size > MAX_BLOCK || !take_up_to(&freed, size))
        return;
    add_up_to(&replaced, size, 2 * MAX_BLOCK);
    take_up_to(&warm_up_left, 1);
}

bool buffer_reuse_is_expected(size_t size) {
    if (size > MAX_BLOCK)
        return false;
    add_up_to(&freed, size, 2 * MAX_BLOCK);
    return take_up_to(&replaced, size) >= size / 2 && atomic_load(&warm_up_left) == 0;
}

bool buffer_reuse_size_recurs(size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(recent_sizes); i++)
        count += atomic_load(&recent_sizes[i]) == size;
    return count >= 2;
}

void buffer_reuse_note_sparse(void) {
    atomic_store(&warm_up_left, 4 * WARM_UP);
}
