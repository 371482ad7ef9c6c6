#include "lib/sweep/passes.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/pace/forecast.h"
#include "lib/sweep/epoch.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/last_pass.h"
#include "sweeper/changes.h"
#include "sweeper/evidence.h"
#include "sweeper/failure.h"
#include "sweeper/strict.h"

static const char several_threads[] = "the program has several threads";
static const char too_long[] = "the last pass would stall the program for over 10 ms";

static void count(struct passes *passes, enum pass_kind kind, const struct pass_result *result) {
    bool was_cut_short = failure_peek() == sweep_out_of_time;
    if (was_cut_short || !failure_is_raised())
        forecast_note(kind, result, was_cut_short);
    if (!passes->first.read && !failure_is_raised())
        passes->first = *result;
    passes->time += result->time + result->epoll_time;
}

static void make(struct passes *passes, struct pass pass, bool reads_newly_freed) {
    heap_scan_begin(passes->kind == PASS_YOUNG, reads_newly_freed);
    struct pass_result result = sweep_pass(&pass);
    count(passes, pass.kind, &result);
}

void passes_alone(struct passes *passes) {
    make(passes, (struct pass){passes->kind, true, 0}, true);
}

void passes_alone_briefly(struct passes *passes) {
    make(passes, (struct pass){passes->kind, true, LAST_PASS_FITS}, true);
    passes->stall = passes->time;
    passes->is_abandoned = failure_take().what != NULL;
}

void passes_concurrently(struct passes *passes) {
    make(passes, (struct pass){.kind = passes->kind}, false);
    passes->not_exact = "mode=concurrent";
}

static void go_over_written_pages(struct passes *passes) {
    if (evidence_is_tracking())
        make(passes, (struct pass){.kind = PASS_YOUNG}, false);
}

void passes_watching_frees(struct passes *passes) {
    readers_watch_frees(true);
    make(passes, (struct pass){.kind = passes->kind}, false);
    go_over_written_pages(passes);
    readers_watch_frees(false);
    passes->not_exact = several_threads;
}

/* Returns false if the leader has to make the pass after all. */
static bool make_last(struct passes *passes, enum pass_kind kind) {
    struct pass_result result;
    heap_scan_begin(passes->kind == PASS_YOUNG, true);
    enum last_pass_answer answer = last_pass_request(kind, &result);
    passes->is_abandoned = answer == LAST_PASS_MISSED;
    if (answer == LAST_PASS_MADE) {
        count(passes, kind, &result);
        passes->stall += result.time * LAST_PASS_FITS / last_pass_capacity();
    }
    /* The thread may have no descriptor to spare, for one. */
    const char *failure = failure_take().what;
    passes->not_exact = answer == LAST_PASS_DECLINED   ? several_threads
                        : failure == sweep_out_of_time ? too_long
                                                       : failure;
    return !passes->not_exact;
}

static void end_after_first_pass(struct passes *passes) {
    uint64_t moves = changes_move_count();
    make(passes, (struct pass){.kind = passes->kind}, false);
    forecast_update();
    if (failure_is_raised())
        return;
    if (!epoch_allows_young_sweeps() || forecast_time(PASS_YOUNG) > last_pass_capacity()) {
        /* Only a young pass corrects the forecast, which one slow moment may have raised. */
        if (evidence_in_use() == EVIDENCE_FORK && passes->kind == PASS_WHOLE &&
            epoch_allows_young_sweeps())
            make(passes, (struct pass){.kind = PASS_YOUNG}, false);
        go_over_written_pages(passes);
        passes->not_exact = too_long;
    } else if (!make_last(passes, PASS_YOUNG)) {
        /* A failure may have left a pinned object unread. */
        bool is_clean = passes->not_exact == too_long || passes->not_exact == several_threads;
        make(passes, (struct pass){.kind = is_clean ? PASS_YOUNG : passes->kind}, true);
    } else if (evidence_in_use() == EVIDENCE_FORK && changes_move_count() != moves) {
        passes->not_exact = "mremap has moved inherited pages";
    }
    passes->relies_on_evidence = true;
}

void passes_ending_on_mutator(struct passes *passes) {
    uint64_t time = forecast_time(passes->kind);
    /* With tracking, a second pass may hold the program up for much less than a whole one. */
    bool is_short = time <= last_pass_capacity() &&
                    (!evidence_is_tracking() || time <= 3 * forecast_time(PASS_YOUNG));
    if (is_short && make_last(passes, passes->kind))
        return;
    readers_watch_frees(true);
    if (is_short)
        make(passes, (struct pass){.kind = passes->kind}, true);
    else
        end_after_first_pass(passes);
    readers_watch_frees(false);
}

static void count_pause(const struct strict_pause *pause) {
    if (!pause->untracked)
        stats_note(FACT_tracking, tracking_names[pause->tracking]);
    if (options.tracking != TRACKING_AUTO && options.tracking != pause->tracking)
        report_tracking_unavailable();
    stats_add(STAT_pauses, 1);
    stats_add(STAT_pauses_untracked, pause->tracking == TRACKING_RESCAN);
    stats_add(STAT_pause_total_ns, pause->length);
    stats_set(STAT_pause_last_ns, pause->length);
    stats_raise(STAT_pause_max_ns, pause->length);
}

void passes_strictly(struct passes *passes) {
    uint64_t start = sys_cpu_time();
    heap_scan_begin(false, true);
    struct strict_pause pause = strict_mark((enum tracking)options.tracking,
                                            passes->is_routine && options.tracking == TRACKING_AUTO,
                                            options.stop_timeout * MILLISECOND, &passes->first);
    if (pause.tracking != TRACKING_AUTO)
        count_pause(&pause);
    forecast_note(PASS_WHOLE, &passes->first, false);
    passes->time = sys_cpu_time() - start + pause.length;
}
