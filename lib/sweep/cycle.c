#include "lib/sweep/cycle.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/base/stats_file.h"
#include "lib/base/watch.h"
#include "lib/heap/spares.h"
#include "lib/heap/standby.h"
#include "lib/heap/tags.h"
#include "lib/pace/forecast.h"
#include "lib/pace/pacer.h"
#include "lib/pace/purger.h"
#include "lib/sweep/epoch.h"
#include "lib/sweep/give_back.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/last_pass.h"
#include "lib/sweep/linear.h"
#include "lib/sweep/recycler.h"
#include "platform/limits.h"
#include "platform/sys.h"
#include "sweeper/evidence.h"
#include "sweeper/inheritance.h"

#include <jemalloc/jemalloc_layer.h>

/* Marking that holds the program up counts this many times more in setting the pace. */
#define STALL_WEIGHT 2

#define FEW_PINS MIB

struct lock recycling_lock;

/* What is known of the running sweep. */
struct cycle {
    const struct cycle_request *request;
    struct method method;
    struct passes passes;
    struct failure failure;
    size_t freed, freed_late; /* by weight: before it began, and by the end of its lock-in */
    struct load candidates;
    size_t scanned;
    bool may_release;
};

static bool is_young(const struct cycle *cycle) {
    return cycle->method.scope == &scope_young;
}

static void mark(struct cycle *cycle) {
    /* On the leader's stack, these addresses pin nothing. */
    struct range segments[HEAP_MAX_SEGMENTS];
    /* Set first, so that realloc marks what it copies into a segment newer than the list. */
    atomic_store(&readers_are_marking, true);
    const struct sweep_request sweep = {
        .heap = segments,
        .heap_count = heap_list_segments(segments),
        .scan_heap = cycle->method.marking->scan_chunk,
        .is_unused = heap_scan_is_unused,
        .pin = cycle->method.marking->reach,
        .extra_roots = &cycle->request->registers,
        .extra_roots_size = sizeof cycle->request->registers,
        .from_disk = !options.partial || options.mode == MODE_STRICT,
    };
    sweep_begin(&sweep);
    cycle->passes.kind = cycle->method.scope->pass;
    cycle->passes.is_routine = cycle->request->purpose == PURPOSE_ROUTINE;
    cycle->method.make_passes(&cycle->passes);
    atomic_store(&readers_are_marking, false);
    cycle->failure = failure_take();
    cycle->scanned = sweep_scanned();
    standby_note_mappings(sweep_mapping_count());
    stats_add(STAT_bytes_scanned, cycle->scanned);

    bool used_evidence = is_young(cycle) || cycle->passes.relies_on_evidence;
    bool evidence_held = !used_evidence || !epoch_allows_young_sweeps() || epoch_check();
    if (!evidence_held && !cycle->passes.not_exact)
        cycle->passes.not_exact = "the program has unmapped shared memory, or forked, meanwhile";
    cycle->may_release =
        !cycle->failure.what && !cycle->passes.is_abandoned && (evidence_held || !is_young(cycle));
}

static void reclaim(enum reclaim level) {
    if (level != RECLAIM_UNUSED)
        purger_purge_all();
    static uint64_t purged_then;
    bool has_purged = stats_get(STAT_bytes_purged) != purged_then;
    purged_then = stats_get(STAT_bytes_purged);
    if ((level == RECLAIM_ADDRESSES || (has_purged && limits_count_address_space())) &&
        heap_can_unmap())
        jemalloc_layer_unmap();
    ledger_remove(give_back_take_weight());
}

/* What a forked child frees of its inheritance is old, and each page of it has been copied. */
static bool has_freed_much_inherited(void) {
    static size_t backlog_then;
    backlog_then = min_size(backlog_then, ledger_backlog());
    if (!inheritance_exists() ||
        ledger_backlog() - backlog_then < max_size(4 * MIB, heap_size() / 64))
        return false;
    backlog_then = ledger_backlog();
    return true;
}

static void recycle(const struct cycle *cycle) {
    lock_acquire(&recycling_lock);
    spares_begin_cycle();
    purger_review(true);
    /* A few pins come and go, and each page fault that follows costs the next sweep its kept plan.
     */
    bool give_back_pins = cycle->request->purpose != PURPOSE_ROUTINE || ledger_pinned() >= FEW_PINS;
    struct load released =
        cycle->may_release ? recycler_release(give_back_pins) : (struct load){0, 0};
    struct load held = {cycle->candidates.bytes - released.bytes,
                        excess(cycle->candidates.weight, released.weight)};
    if (cycle->may_release && cycle->request->purpose > PURPOSE_YOUNG)
        give_back_sealed();
    size_t lightened = give_back_take_weight();
    held.weight = excess(held.weight, lightened);
    ledger_remove(released.weight + lightened);
    if (is_young(cycle) && cycle->may_release)
        ledger_note_young_sweep(held);
    else if (!is_young(cycle))
        ledger_note_whole_sweep(held, cycle->freed_late);
    if (cycle->failure.what || has_freed_much_inherited())
        give_back_quarantine();
    reclaim(cycle->request->reclaim);
    lock_release(&recycling_lock);
    stats_add(STAT_bytes_released, released.bytes);
    stats_set(STAT_bytes_pinned, ledger_pinned());
}

/* What the process owns of the private memory that the sweep read; 0 if that says nothing new. */
static size_t footprint_after(const struct cycle *cycle, size_t private_read) {
    static size_t last_whole_read;
    if (is_young(cycle))
        return evidence_is_tracking() ? max_size(pacer_footprint(), private_read) : private_read;
    size_t growth = last_whole_read ? excess(private_read, last_whole_read) : 0;
    last_whole_read = private_read;
    return inheritance_exists() && evidence_in_use() != EVIDENCE_NONE
               ? max_size(min_size(pacer_footprint() + growth, private_read), 1)
               : private_read;
}

static struct sweep_cost cost_of(const struct cycle *cycle) {
    struct sweep_cost cost = {.mark_time = cycle->passes.time + STALL_WEIGHT * cycle->passes.stall,
                              .is_exceptional = cycle->method.is_exceptional};
    const struct pass_result *pass = &cycle->passes.first;
    if (cycle->failure.what)
        return cost;
    size_t read = cycle->method.marking->reads_by_reaching ? cycle->scanned : pass->read;
    if (epoch_allows_young_sweeps())
        cost.footprint = footprint_after(cycle, read - pass->shared_read);
    else
        cost.footprint = read;
    cost.owned_read =
        min_size(read - (epoch_allows_young_sweeps() ? pass->shared_read : 0), cost.footprint);
    cost.foreign_read = read - cost.owned_read;
    cost.whole_read = epoch_allows_young_sweeps() ? forecast_whole_read() : 0;
    return cost;
}

static void publish(const struct cycle *cycle, bool had_evidence) {
    if (cycle->failure.what) {
        report_failed_sweep(cycle->failure);
        stats_add(STAT_sweeps_failed, 1);
        return;
    }
    stats_note(FACT_held_back, "");
    if (cycle->passes.not_exact)
        stats_note(FACT_not_exact, cycle->passes.not_exact);
    stats_add(STAT_sweeps_exact, !cycle->passes.not_exact);
    stats_add(STAT_sweeps_young, is_young(cycle));
    stats_add(STAT_sweeps_partial, is_young(cycle) && had_evidence);
    stats_add(STAT_sweeps, 1);
}

/* Before the recycling, during which the program would free objects that a new epoch makes old. */
static void review_epoch(const struct cycle *cycle) {
    if (cycle->failure.what) {
        epoch_stop_tracking(false);
        return;
    }
    size_t newly_young = excess(cycle->candidates.weight, ledger_young_held());
    epoch_review(&(struct epoch_outcome){is_young(cycle), !cycle->passes.not_exact,
                                         cycle->passes.is_routine, cycle->freed,
                                         excess(cycle->freed, newly_young),
                                         cycle->passes.first.read, candidates_scattered(),
                                         cycle->passes.time},
                 cycle->request->leadership == LED_BY_WORKER);
}

static enum cycle_outcome sweep(struct cycle *cycle, size_t heap_size) {
    uint64_t start = sys_cpu_time();
    if (cycle->method.is_exceptional)
        pacer_expect_long_sweep();
    cycle->candidates = candidates_lock_in(heap_size, cycle->method.scope, cycle->method.marking);
    cycle->freed_late = pacer_unswept();
    watch_before_marking();
    uint64_t overhead = sys_cpu_time() - start;
    if (!cycle->failure.what)
        mark(cycle);
    watch_after_marking(cycle->may_release);
    if (cycle->passes.is_abandoned)
        return CYCLE_ABANDONED;
    struct sweep_cost cost = cost_of(cycle);
    bool had_evidence = evidence_in_use() != EVIDENCE_NONE;
    if (epoch_allows_young_sweeps())
        review_epoch(cycle);

    start = sys_cpu_time();
    ledger_add(cycle->freed);
    recycle(cycle);
    method_note_overhead(overhead + sys_cpu_time() - start);
    if (!is_young(cycle))
        method_note_trimmed();
    cost.held = ledger_pinned();
    pacer_end_sweep(&cost, !cycle->request->obstacle.what);
    publish(cycle, had_evidence);
    return cycle->failure.what ? CYCLE_FAILED : CYCLE_DONE;
}

/* The addresses stay in quarantine, and so still count towards the next sweep. */
static void give_back(const struct cycle_request *request) {
    pacer_cancel_sweep();
    lock_acquire(&recycling_lock);
    give_back_quarantine();
    reclaim(request->reclaim);
    lock_release(&recycling_lock);
    method_note_trimmed();
}

enum cycle_outcome cycle_run(const struct cycle_request *request) {
    pacer_count_freed(tags_retire(false), 0);
    struct cycle cycle = {request, .failure = request->obstacle, .freed = pacer_begin_sweep()};
    size_t size = heap_size();
    cycle.method = request->obstacle.what
                       ? (struct method){METHOD_SWEEP, &scope_whole, &linear_marking, NULL, false}
                       : method_choose(request->purpose, request->leadership,
                                       request->program_is_quiet, cycle.freed, size);
    enum cycle_outcome outcome = CYCLE_DONE;
    if (cycle.method.action == METHOD_GIVE_BACK) {
        give_back(request);
    } else if (cycle.method.action == METHOD_NOTHING) {
        ledger_add(cycle.freed);
        pacer_end_sweep(&(struct sweep_cost){.held = ledger_pinned(), .is_exceptional = true},
                        true);
    } else {
        outcome = cycle.method.action == METHOD_SWEEP ? sweep(&cycle, size) : CYCLE_ABANDONED;
    }
    if (outcome == CYCLE_ABANDONED)
        pacer_cancel_sweep();
    return outcome;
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

/* Pins that only the last sweep has found still have their pages, and no other may come. */
void cycle_shrink(void) {
    if (ledger_pinned() >= FEW_PINS && !options.check_writes)
        give_back_quarantine();
    else
        give_back_sealed();
    ledger_remove(give_back_take_weight());
    cycle_purge();
    shadow_trim();
}

void cycle_forget(void) {
    lock_reset(&recycling_lock);
    spares_forget();
    sweep_forget();
    readers_forget();
    last_pass_forget();
    pacer_cancel_sweep();
    report_forget();
    stats_forget();
    stats_file_forget();
    epoch_forget();
    method_note_trimmed();
    watch_forget();
}
