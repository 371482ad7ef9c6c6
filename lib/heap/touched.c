#include "lib/heap/touched.h"

#include "lib/heap/heap.h"
#include "platform/probe.h"
#include "platform/sys.h"

/* Asking the kernel costs about as much as zeroing this. */
#define WORTH_ASKING (64 * KIB)

/* After a block that was mostly used, this many of its size go unasked. */
#define DENSE_TRUST 15

/* After this many in a row that were hardly used, idle pages are given back rather than read. */
#define SPARSE_STREAK 64

/* By the size's logarithm; positive for the first of those, and negative for the second. Only a
 * guess rests on them, so updates that race may be lost. */
static _Atomic int8_t habits[64];

static bool can_ask(void) {
    return !sys_is_emulated() && probe_is_known_safe(PROBE_MINCORE);
}

void touched_each(struct range pages, touched_fn *visit, void *context) {
    unsigned char resident[256] = {0};
    size_t page = sys_page_size();
    for (uintptr_t at = pages.start; at < pages.end; at += sizeof resident * page) {
        size_t count = min_size((pages.end - at) / page, sizeof resident);
        if (!can_ask() || SYS(mincore, at, count * page, resident) < 0) {
            visit(context, (struct range){at, pages.end}, PAGES_UNKNOWN);
            return;
        }
        for (size_t first = 0, next = 0; first < count; first = next) {
            while (next < count && !((resident[next] ^ resident[first]) & 1))
                next++;
            visit(context, (struct range){at + first * page, at + next * page},
                  resident[first] & 1 ? PAGES_RESIDENT : PAGES_ABSENT);
        }
    }
}

static void zero_run(void *context, struct range run, enum presence presence) {
    struct zeroing *zeroing = context;
    if (presence == PAGES_ABSENT && sys_advise(run, MADV_DONTNEED) == 0)
        zeroing->absent += range_size(run);
    else
        zeroing->written += heap_zero(run);
}

static _Atomic int8_t *habit_for(struct range pages) {
    return &habits[__builtin_clzll(range_size(pages))];
}

static struct zeroing zero(struct range pages, bool ask) {
    struct zeroing zeroing = {0, 0};
    if (!ask)
        return (struct zeroing){heap_zero(pages), 0};
    heap_zero_edges(pages);
    touched_each(sys_whole_pages(pages), zero_run, &zeroing);
    return zeroing;
}

struct zeroing touched_zero_freed(struct range pages) {
    size_t size = range_size(pages);
    if (size < WORTH_ASKING)
        return zero(pages, false);
    int habit = atomic_load_explicit(habit_for(pages), memory_order_relaxed);
    struct zeroing zeroing = zero(pages, habit <= 0);
    if (zeroing.written >= size / 2)
        habit = habit > 0 ? habit - 1 : DENSE_TRUST;
    else if (zeroing.written > size / 8 || habit > 0)
        habit = 0;
    else if (habit > -SPARSE_STREAK)
        habit--;
    else if (zeroing.absent < size / 2 && can_ask() && heap_purge(pages))
        zeroing.absent = size;
    atomic_store_explicit(habit_for(pages), (int8_t)habit, memory_order_relaxed);
    return zeroing;
}

void touched_zero_again(struct range pages) {
    zero(pages, range_size(pages) >= WORTH_ASKING &&
                    atomic_load_explicit(habit_for(pages), memory_order_relaxed) <= 0);
}
