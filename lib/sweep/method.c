#include "lib/sweep/method.h"

#include "lib/base/options.h"
#include "lib/base/stats.h"
#include "lib/heap/ages.h"
#include "lib/heap/seal.h"
#include "lib/pace/forecast.h"
#include "lib/pace/pacer.h"
#include "lib/sweep/epoch.h"
#include "lib/sweep/last_pass.h"
#include "lib/sweep/linear.h"
#include "lib/sweep/transitive.h"
#include "sweeper/evidence.h"

/* A sweep that is expected to take longer gets a thread; sooner if that has a CPU to run on. */
#define BRIEF (4 * MILLISECOND)
#define BRIEF_WITH_A_SPARE_CPU (2 * MILLISECOND)

/* After this many in a row that were well within that, the thread leaves again. */
#define BRIEF_STREAK 32

/* Trimming may sweep for this long, and for as long again for each 4 MiB that it can return. */
#define TRIM_TIME (2 * MILLISECOND)

static uint64_t overhead;
static uint64_t freed_before_trim; /* as STAT_bytes_quarantined counts */
static bool last_was_young;
static unsigned brief_streak; /* of sweeps that had a thread and could have done without */

void method_note_overhead(uint64_t time) {
    overhead = time;
}

void method_note_trimmed(void) {
    freed_before_trim = stats_get(STAT_bytes_quarantined);
}

bool method_can_do_without_thread(void) {
    return brief_streak >= BRIEF_STREAK;
}

static bool whole_costs_little_more(void) {
    uint64_t young = forecast_time(PASS_YOUNG);
    return forecast_time(PASS_WHOLE) <= young + young / 2;
}

static bool whole_is_due(size_t backlog) {
    /* Tracking that was given up leaves old objects, and young sweeps that save little. */
    bool had_evidence = evidence_in_use() == EVIDENCE_NONE && atomic_load(&ages_epoch) > 1;
    return seal_is_running_short() || seal_exceeds_allowance() ||
           ((had_evidence || backlog >= pacer_trigger() / 4) && whole_costs_little_more()) ||
           pacer_whole_is_due(&(struct backlog){backlog, ledger_age(), forecast_whole_read(),
                                                forecast_time(PASS_WHOLE), ledger_cpu_age()});
}

static bool is_worth_sweeping_to_trim(size_t freed) {
    size_t returnable = min_size(ledger_backlog() + freed,
                                 excess(stats_get(STAT_bytes_quarantined), freed_before_trim));
    return forecast_time(PASS_WHOLE) <= TRIM_TIME + TRIM_TIME * returnable / (4 * MIB);
}

static passes_fn *choose_passes(enum leadership leadership, bool has_one_thread) {
    if (leadership != LED_BY_WORKER)
        return leadership == LED_BY_MUTATOR ? passes_alone : passes_alone_briefly;
    if (options.mode != MODE_AUTO)
        return options.mode == MODE_STRICT ? passes_strictly : passes_concurrently;
    return has_one_thread ? passes_ending_on_mutator : passes_watching_frees;
}

/* Sets the scope or the action. A new epoch leaves nothing young in quarantine. */
static void choose_scope(struct method *method, enum purpose purpose, enum leadership leadership,
                         size_t freed, size_t heap_size) {
    bool is_new_epoch = !epoch_check(), must_be_whole = purpose > PURPOSE_YOUNG;
    bool for_good = !must_be_whole && epoch_wants_tracking();
    bool once = !for_good && method->make_passes == passes_ending_on_mutator &&
                (must_be_whole || whole_costs_little_more()) && epoch_wants_tracking_once();
    if (for_good && leadership == LED_BY_MUTATOR_BRIEFLY) {
        method->action = METHOD_NEEDS_WORKER;
        return;
    }
    for_good = for_good && !epoch_can_wait_for_sweep();
    if ((for_good || once) && leadership == LED_BY_WORKER && epoch_start_tracking(once)) {
        is_new_epoch = true;
        must_be_whole |= once;
    }
    if (must_be_whole ||
        (purpose == PURPOSE_ROUTINE && whole_is_due(ledger_backlog() + (is_new_epoch ? freed : 0))))
        method->is_exceptional =
            !once && (last_was_young || is_new_epoch) && !whole_costs_little_more();
    else if (is_new_epoch && purpose == PURPOSE_ROUTINE)
        method->action = METHOD_NOTHING;
    else if (walk_choose_young(heap_size))
        method->scope = &scope_young;
}

struct method method_choose(enum purpose purpose, enum leadership leadership, bool program_is_quiet,
                            size_t freed, size_t heap_size) {
    bool has_one_thread = options.mode == MODE_AUTO && leadership == LED_BY_WORKER &&
                          workers_program_has_one_thread();
    struct method method = {METHOD_SWEEP, &scope_whole, &linear_marking,
                            choose_passes(leadership, has_one_thread), false};
    forecast_update();
    /* Stopping the world would wake a program that has every reason to sleep. */
    bool cannot_finish = program_is_quiet && (has_one_thread || options.mode == MODE_STRICT);
    if (purpose == PURPOSE_TRIM && (cannot_finish || !is_worth_sweeping_to_trim(freed)))
        method.action = METHOD_GIVE_BACK;
    else if (epoch_allows_young_sweeps())
        choose_scope(&method, purpose, leadership, freed, heap_size);
    if (method.action != METHOD_SWEEP)
        return method;
    uint64_t time = forecast_time(method.scope->pass) + overhead;
    uint64_t brief = workers_cpu_count() > 1 ? BRIEF_WITH_A_SPARE_CPU : BRIEF;
    brief_streak =
        has_one_thread && time < brief * 2 / 3 && !evidence_is_tracking() ? brief_streak + 1 : 0;
    if (leadership == LED_BY_MUTATOR_BRIEFLY && time > brief) {
        method.action = METHOD_NEEDS_WORKER;
        return method;
    }
    if (transitive_begin(heap_size))
        method.marking = &transitive_marking;
    last_was_young = method.scope == &scope_young;
    return method;
}
