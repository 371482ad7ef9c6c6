#include "lib/alloc/guard.h"

#include "lib/alloc/arena.h"
#include "lib/alloc/cache.h"
#include "lib/alloc/large.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/base/watch.h"
#include "lib/heap/guard_pool.h"
#include "lib/heap/tags.h"
#include "lib/pace/pacer.h"
#include "lib/pace/sampler.h"
#include "platform/sys.h"

#include <jemalloc/jemalloc.h>
#include <string.h>

/* No sweep is waited for to regain fewer blocks than this. */
#define MIN_TO_REGAIN 16

static struct sampler sampler;

/* The number of requests up to and including the next guarded one, or 0 if that is yet to be drawn.
 * Objects that are in a bin have been counted already. */
static _Thread_local uint32_t countdowns[CLASS_COUNT];

static atomic_size_t freed_since_sweep;
static atomic_bool has_warned;

static void seed(void) {
    sampler_start(&sampler, options.guard, heap.base ^ sys_now() ^ (uint64_t)SYS(getpid) << 40);
}

static void start_child(void) {
    seed();
    memset(countdowns, 0, sizeof countdowns);
    guard_pool_note_fork();
}

void guard_start(void) {
    static const struct watcher watcher = {.forget = start_child};
    if (options.guard && tags_are_on()) {
        report_line("option guard is ignored, since memory tags are on");
        options.guard = 0;
    }
    if (!options.guard)
        return;
    guard_pool_create();
    seed();
    watch_add(&watcher);
}

static void note_miss(enum stat_id kind, const char *reason) {
    stats_add(kind, 1);
    if (options.guard == 1 && !atomic_exchange(&has_warned, true))
        report_line("guard=1 no longer guards every object: %s", reason);
}

/* Only guard=1 puts finding a bug before the program's latency. What is pinned stays so, and hence
 * a sweep is not worth it until `enough` more blocks have been freed. */
static bool sweep_for_room(size_t enough) {
    if (options.guard != 1 || atomic_load(&freed_since_sweep) < max_size(enough, MIN_TO_REGAIN))
        return false;
    atomic_store(&freed_since_sweep, 0);
    return cache_sweep(PURPOSE_WHOLE, RECLAIM_UNUSED);
}

/* In an arena of their own, guarded blocks lie side by side: they share mappings and page tables,
 * and break up no huge page of the others. Threads that race make one each, to no harm. */
static int arena_for(size_t size) {
    static atomic_int flags;
    if (size >= options.large)
        return arena_block_flags;
    unsigned arena;
    size_t length = sizeof arena;
    if (!atomic_load(&flags) && ms_je_mallctl("arenas.create", &arena, &length, NULL, 0) == 0)
        atomic_store(&flags, MALLOCX_ARENA(arena));
    return atomic_load(&flags);
}

void *guard_allocate(size_t asked, size_t alignment, size_t usable, bool zero) {
    /* Only whole pages of the system's can fault. */
    if (sys_page_size() > PAGE)
        alignment = max_size(alignment, sys_page_size());
    size_t size = large_round_up(align_up(usable, sys_page_size()), alignment);
    if (!usable || !size)
        return NULL;
    const char *lack = guard_pool_reserve(size);
    if (lack && sweep_for_room(guard_pool_count() / 8))
        lack = guard_pool_reserve(size);
    if (lack) {
        note_miss(STAT_guards_skipped, lack);
        return NULL;
    }
    void *block = large_allocate_in(arena_for(size), size, alignment, zero);
    size_t page = heap_offset(block) / PAGE;
    if (block && guard_table_enter(page, asked, usable)) {
        stats_add(STAT_guards, 1);
        return block;
    }
    if (block)
        large_free(page, heap_entry(page));
    guard_pool_cancel(size);
    /* A request that is this large fails unguarded too. */
    if (size < options.large)
        note_miss(STAT_guards_skipped, "the system has refused memory");
    return NULL;
}

bool guard_is_due(unsigned class_index) {
    uint32_t *countdown = &countdowns[class_index];
    if (!*countdown)
        *countdown = sampler_draw(&sampler);
    if (LIKELY(--*countdown))
        return false;
    *countdown = sampler_draw(&sampler);
    return true;
}

void guard_count_bin(unsigned class_index) {
    countdowns[class_index] -= (uint32_t)cache_limit_bin(class_index, countdowns[class_index] - 1);
}

void guard_note_freed(page_entry flags) {
    guard_pool_note_freed();
    atomic_fetch_add(&freed_since_sweep, 1);
    size_t runs = guard_pool_runs(), limit = guard_pool_run_limit();
    if (!(flags & LARGE_SEALED))
        note_miss(STAT_guards_unsealed, runs >= limit
                                            ? "its share of vm.max_map_count is used up"
                                            : "the pages of a freed one could not be protected");
    if (runs > limit / 2)
        pacer_hurry(limit / 4 + MIN_TO_REGAIN);
    /* The sweeps that this brings on may be young ones, which leave old blocks alone. */
    if (runs > limit - limit / 8)
        sweep_for_room(limit / 16);
}
