#include "lib/sweep/cycle.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/base/watch.h"
#include "lib/heap/tags.h"
#include "lib/pace/pacer.h"
#include "lib/pace/purger.h"
#include "lib/sweep/candidates.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/partial.h"
#include "lib/sweep/recycler.h"
#include "lib/sweep/transitive.h"
#include "platform/limits.h"
#include "platform/sys.h"
#include "sweeper/sweep.h"

#include <jemalloc/jemalloc_layer.h>

struct lock recycling_lock;

static void count_pause(const struct sweep_result *result) {
    if (!result->untracked)
        stats_note(FACT_tracking, tracking_names[result->tracking]);
    if (options.tracking != TRACKING_AUTO && options.tracking != result->tracking)
        report_tracking_unavailable();
    stats_add(STAT_pauses, 1);
    stats_add(STAT_pauses_untracked, result->tracking == TRACKING_RESCAN);
    stats_add(STAT_pause_total_ns, result->pause);
    stats_set(STAT_pause_last_ns, result->pause);
    stats_set(STAT_pause_max_ns, max_size(stats_get(STAT_pause_max_ns), result->pause));
}

/* Fills in what the marking read, and the time that it took from the program and the leader. */
static void mark(const struct cycle_request *request, enum scope scope, struct sweep_cost *cost) {
    uint64_t start = sys_cpu_time();
    bool transitive = scope == SCOPE_TRANSITIVE;
    /* On the leader's stack, these addresses pin nothing. */
    struct range segments[HEAP_MAX_SEGMENTS];
    /* Set first, so that realloc marks what it copies into a segment that is newer than the list.
     */
    atomic_store(&heap_scan_running, true);
    struct sweep_result result = sweep_mark(&(struct sweep_request){
        .heap = segments,
        .heap_count = heap_list_segments(segments),
        .scan_heap = transitive ? transitive_scan_chunk : heap_scan_chunk,
        .is_unused = heap_scan_is_unused,
        .pin = transitive ? transitive_reach : candidates_pin,
        .extra_roots = &request->registers,
        .extra_roots_size = sizeof request->registers,
        .written_heap_only = scope == SCOPE_PARTIAL,
        .strict = options.mode == MODE_STRICT,
        .alone = request->alone,
        .tracking = (enum tracking)options.tracking,
        .may_skip_tracking = request->is_routine && options.tracking == TRACKING_AUTO,
        .stop_timeout = options.stop_timeout * MILLISECOND,
    });
    atomic_store(&heap_scan_running, false);
    stats_add(STAT_bytes_scanned, result.scanned);
    if (result.tracking != TRACKING_AUTO)
        count_pause(&result);
    cost->read = transitive ? result.scanned : result.footprint;
    cost->mark_time = sys_cpu_time() - start + result.pause;
}

static size_t recycle(const struct cycle_request *request, bool failed) {
    enum reclaim reclaim = request->reclaim;
    lock_acquire(&recycling_lock);
    purger_review(true);
    size_t released = 0;
    if (failed)
        recycler_give_back_pages();
    else
        released = recycler_release();
    if (!failed && !request->is_routine)
        recycler_give_back_sealed();
    if (reclaim != RECLAIM_UNUSED)
        purger_purge_all();
    if ((reclaim == RECLAIM_ADDRESSES || limits_count_address_space()) && heap_can_unmap())
        jemalloc_layer_unmap();
    lock_release(&recycling_lock);
    return released;
}

static enum scope choose_scope(const struct cycle_request *request, size_t size) {
    if (request->obstacle.what)
        return SCOPE_WHOLE;
    if (transitive_begin(size))
        return SCOPE_TRANSITIVE;
    return request->is_routine && partial_is_ready() ? SCOPE_PARTIAL : SCOPE_WHOLE;
}

bool cycle_run(const struct cycle_request *request) {
    tags_retire(false);
    size_t freed = pacer_begin_sweep(), size = heap_size();
    enum scope scope = choose_scope(request, size);
    bool partial = scope == SCOPE_PARTIAL;
    struct locked_in locked_in = candidates_lock_in(size, scope);
    watch_before_marking();
    struct sweep_cost cost = {.kind = partial               ? COST_PARTIAL
                                      : partial_is_in_use() ? COST_EXCEPTIONAL
                                                            : COST_WHOLE};
    if (!request->obstacle.what)
        mark(request, scope, &cost);
    struct failure failure = request->obstacle.what ? request->obstacle : failure_take();
    bool failed = failure.what != NULL;
    watch_after_marking(!failed);
    size_t released = recycle(request, failed);
    cost.held = locked_in.candidates - released;
    cost.read = failed ? 0 : cost.read;

    if (failed)
        report_failed_sweep(failure);
    else
        stats_note(FACT_held_back, "");
    stats_add(STAT_bytes_released, released);
    if (!partial)
        stats_set(STAT_bytes_pinned, cost.held);
    pacer_end_sweep(&cost, !request->obstacle.what);
    stats_add(STAT_sweeps_partial, partial && !failed);
    stats_add(failed ? STAT_sweeps_failed : STAT_sweeps, 1);
    if (request->is_routine || failed)
        partial_review(&(struct partial_outcome){partial, failed, freed, locked_in.old, cost.read});
    return !failed;
}

void cycle_purge(void) {
    lock_acquire(&recycling_lock);
    purger_purge_all();
    lock_release(&recycling_lock);
}

void cycle_purge_unused(void) {
    lock_acquire(&recycling_lock);
    purger_review(false);
    lock_release(&recycling_lock);
}

void cycle_shrink(void) {
    if (pacer_pressure() != PRESSURE_NONE) {
        candidates_lock_in(heap_size(), SCOPE_WHOLE);
        recycler_give_back_pages();
    } else {
        recycler_give_back_sealed();
    }
    cycle_purge();
    shadow_trim();
}

void cycle_forget(void) {
    lock_reset(&recycling_lock);
    sweep_forget();
    heap_scan_forget();
    pacer_forget();
    partial_forget();
    report_forget();
    stats_forget();
    watch_forget();
}
