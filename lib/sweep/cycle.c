#include "lib/sweep/cycle.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/base/stats_file.h"
#include "lib/base/watch.h"
#include "lib/heap/tags.h"
#include "lib/pace/pacer.h"
#include "lib/pace/purger.h"
#include "lib/sweep/candidates.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/linear.h"
#include "lib/sweep/partial.h"
#include "lib/sweep/recycler.h"
#include "lib/sweep/transitive.h"
#include "platform/limits.h"
#include "platform/sys.h"
#include "sweeper/strict.h"

#include <jemalloc/jemalloc_layer.h>

struct lock recycling_lock;

/* How one sweep works. It is chosen once, at the start. */
struct method {
    const struct scope *scope;
    const struct marking *marking;
    /* Makes the passes over memory, and returns for how long it stopped the program. */
    uint64_t (*make_passes)(const struct cycle_request *request);
};

static uint64_t pass_over_all(const struct cycle_request *request) {
    (void)request;
    sweep_pass(PASS_WHOLE);
    return 0;
}

static uint64_t pass_over_written(const struct cycle_request *request) {
    (void)request;
    sweep_pass(PASS_WRITTEN_HEAP);
    return 0;
}

static uint64_t pass_strictly(const struct cycle_request *request) {
    struct strict_pause pause = strict_mark(
        (enum tracking)options.tracking, request->is_routine && options.tracking == TRACKING_AUTO,
        options.stop_timeout * MILLISECOND);
    if (pause.tracking == TRACKING_AUTO)
        return 0;
    if (!pause.untracked)
        stats_note(FACT_tracking, tracking_names[pause.tracking]);
    if (options.tracking != TRACKING_AUTO && options.tracking != pause.tracking)
        report_tracking_unavailable();
    stats_add(STAT_pauses, 1);
    stats_add(STAT_pauses_untracked, pause.tracking == TRACKING_RESCAN);
    stats_add(STAT_pause_total_ns, pause.length);
    stats_set(STAT_pause_last_ns, pause.length);
    stats_set(STAT_pause_max_ns, max_size(stats_get(STAT_pause_max_ns), pause.length));
    return pause.length;
}

static struct method choose_method(const struct cycle_request *request, size_t size) {
    struct method method = {&scope_whole, &linear_marking, pass_over_all};
    if (request->obstacle.what)
        return method;
    if (transitive_begin(size))
        method.marking = &transitive_marking;
    if (options.mode == MODE_STRICT && !request->alone)
        method.make_passes = pass_strictly;
    else if (request->is_routine && partial_is_ready())
        method = (struct method){&scope_young, &linear_marking, pass_over_written};
    return method;
}

/* Fills in what the marking read, and the time that it took from the program and the leader. */
static void mark(const struct cycle_request *request, const struct method *method,
                 struct sweep_cost *cost) {
    uint64_t start = sys_cpu_time();
    /* On the leader's stack, these addresses pin nothing. */
    struct range segments[HEAP_MAX_SEGMENTS];
    /* Set first, so that realloc marks what it copies into a segment newer than the list. */
    atomic_store(&readers_are_marking, true);
    heap_scan_begin(options.mode == MODE_STRICT);
    const struct sweep_request sweep = {
        .heap = segments,
        .heap_count = heap_list_segments(segments),
        .scan_heap = method->marking->scan_chunk,
        .is_unused = heap_scan_is_unused,
        .pin = method->marking->reach,
        .extra_roots = &request->registers,
        .extra_roots_size = sizeof request->registers,
        .alone = request->alone,
    };
    sweep_begin(&sweep);
    uint64_t pause = method->make_passes(request);
    struct sweep_result result = sweep_end();
    atomic_store(&readers_are_marking, false);
    stats_add(STAT_bytes_scanned, result.scanned);
    cost->read = method->marking->reads_by_reaching ? result.scanned : result.footprint;
    cost->mark_time = sys_cpu_time() - start + pause;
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

bool cycle_run(const struct cycle_request *request) {
    pacer_count_freed(tags_retire(false), 0);
    size_t freed = pacer_begin_sweep(), size = heap_size();
    struct method method = choose_method(request, size);
    bool partial = method.scope == &scope_young;
    struct locked_in locked_in = candidates_lock_in(size, method.scope, method.marking);
    watch_before_marking();
    struct sweep_cost cost = {.kind = partial               ? COST_PARTIAL
                                      : partial_is_in_use() ? COST_EXCEPTIONAL
                                                            : COST_WHOLE};
    if (!request->obstacle.what)
        mark(request, &method, &cost);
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
        candidates_lock_in(heap_size(), &scope_whole, &linear_marking);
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
    readers_forget();
    pacer_forget();
    partial_forget();
    report_forget();
    stats_forget();
    stats_file_forget();
    watch_forget();
}
