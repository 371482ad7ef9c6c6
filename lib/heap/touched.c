#include "lib/heap/touched.h"

#include "lib/heap/heap.h"
#include "platform/probe.h"
#include "platform/sys.h"

/* Asking the kernel costs about as much as zeroing this. */
#define WORTH_ASKING (64 * KIB)

/* After a block that was mostly used, this many of its size go unasked. */
#define DENSE_TRUST 15

/* After this many in a row that were hardly used, only one in a few is looked at. The others are
 * taken to be used in the same places, and the rest of their pages are given back unread. */
#define SPARSE_STREAK 64
#define SPARSE_TRUST 7

/* By the size's logarithm. Only a guess rests on these, so updates that race may be lost. */
static struct habit {
    atomic_uint dense_left, sparse_count;
    atomic_size_t size, first_used,
        end_used; /* over the streak; the last two from a block's start */
} habits[64];

#define SET(member, value) atomic_store_explicit(&(member), value, memory_order_relaxed)

struct findings {
    struct zeroing zeroing;
    struct range used; /* around all that was not zero */
};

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

/* A page that seems absent may be in swap. */
static void zero_run(void *context, struct range run, enum presence presence) {
    struct findings *findings = context;
    if (presence == PAGES_ABSENT && sys_advise(run, MADV_DONTNEED) == 0) {
        findings->zeroing.absent += range_size(run);
        return;
    }
    while (range_size(run) && heap_is_zero((struct range){run.start, run.start + PAGE}))
        run.start += PAGE;
    while (range_size(run) && heap_is_zero((struct range){run.end - PAGE, run.end}))
        run.end -= PAGE;
    if (!range_size(run))
        return;
    findings->zeroing.written += heap_zero(run);
    findings->used = (struct range){min_size(findings->used.start, run.start), run.end};
}

static struct findings ask_and_zero(struct range pages) {
    struct findings findings = {.used = {pages.end, pages.start}};
    heap_zero_edges(pages);
    touched_each(sys_whole_pages(pages), zero_run, &findings);
    return findings;
}

static struct habit *habit_for(struct range pages) {
    return &habits[__builtin_clzll(range_size(pages))];
}

static void learn(struct habit *habit, struct range pages, const struct findings *findings) {
    size_t size = range_size(pages),
           count = size == atomic_load(&habit->size) ? atomic_load(&habit->sparse_count) : 0;
    size_t first = min_size(findings->used.start - pages.start,
                            count ? atomic_load(&habit->first_used) : size);
    size_t end =
        max_size(findings->used.end - pages.start, count ? atomic_load(&habit->end_used) : 0);
    SET(habit->dense_left, findings->zeroing.written >= size / 2 ? DENSE_TRUST : 0);
    SET(habit->sparse_count, excess(end, first) <= size / 4 ? (unsigned)count + 1 : 0);
    SET(habit->size, size);
    SET(habit->first_used, first);
    SET(habit->end_used, end);
}

static size_t give_back_or_zero(struct range pages) {
    if (heap_purge(pages))
        return range_size(pages);
    heap_zero(pages);
    return 0;
}

static struct zeroing zero_as_usual(const struct habit *habit, struct range pages) {
    size_t end = min_size(atomic_load(&habit->end_used), range_size(pages));
    struct range used = {pages.start + min_size(atomic_load(&habit->first_used), end),
                         pages.start + end};
    return (struct zeroing){heap_zero(used),
                            give_back_or_zero((struct range){pages.start, used.start}) +
                                give_back_or_zero((struct range){used.end, pages.end})};
}

struct zeroing touched_zero_freed(struct range pages) {
    size_t size = range_size(pages);
    if (size < WORTH_ASKING)
        return (struct zeroing){heap_zero(pages), 0};
    struct habit *habit = habit_for(pages);
    unsigned dense = atomic_load(&habit->dense_left), sparse = atomic_load(&habit->sparse_count);
    if (dense) {
        size_t written = heap_zero(pages);
        SET(habit->dense_left, written >= size / 2 ? dense - 1 : 0);
        return (struct zeroing){written, 0};
    }
    if (sparse >= SPARSE_STREAK && sparse % (SPARSE_TRUST + 1) &&
        size == atomic_load(&habit->size)) {
        SET(habit->sparse_count, sparse + 1);
        return zero_as_usual(habit, pages);
    }
    struct findings findings = ask_and_zero(pages);
    learn(habit, pages, &findings);
    return findings.zeroing;
}

void touched_zero_again(struct range pages) {
    if (range_size(pages) < WORTH_ASKING || atomic_load(&habit_for(pages)->dense_left))
        heap_zero(pages);
    else
        ask_and_zero(pages);
}
