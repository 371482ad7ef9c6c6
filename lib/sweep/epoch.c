#include "lib/sweep/epoch.h"

#include "lib/base/options.h"
#include "lib/base/stats.h"
#include "lib/heap/ages.h"
#include "lib/heap/tags.h"
#include "lib/pace/forecast.h"
#include "lib/pace/ledger.h"
#include "lib/pace/pacer.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/last_pass.h"
#include "platform/sys.h"
#include "sweeper/evidence.h"
#include "sweeper/inheritance.h"
#include "sweeper/protection.h"

/* A pass that takes less leaves little to save. */
#define WORTH_TRACKING (3 * MILLISECOND)

/* A forked child has good evidence already, until its sweeps take this many percent of the time. */
#define FORK_TIME_SHARE 4

/* A trial can cost six passes. So it waits until marking has cost this many: the second figure if a
 * pass does not fit on the mutator, and none if it is several times too long. */
#define PASSES_PER_TRIAL 32
#define LONG_PASSES_PER_TRIAL 16
#define FAR_TOO_LONG 3

/* Tracking cannot pay if freeing alone writes to one page in this many. */
#define TOO_SCATTERED 3

/* A heap is sparse if it spans this many times what is resident. */
#define SPARSE_HEAP 8

/* What the first write to a protected page costs the program. */
#define FAULT_TIME (2 * MICROSECOND)

/* The first sweeps of an epoch find little that is young, and many faults. */
#define TRIAL_SWEEPS 4

/* After a disappointment, this many sweeps go without tracking, and twice as many after the next.
 */
#define FIRST_WAIT 8
#define LONGEST_WAIT 128

static const char too_many_writes[] =
    "the program writes or frees too much old memory for tracking to pay";

struct backoff {
    unsigned left, last;
};
static struct backoff for_good, for_one_sweep;
static unsigned fork_share;       /* percent, smoothed */
static uint64_t time_since_trial; /* of marking */
static bool frees_are_scattered;

/* Tracking goes on while it has saved more than it has cost. Times are nanoseconds. */
static struct {
    bool is_for_one_sweep;
    uint64_t untracked_time; /* of a pass without it */
    int64_t balance;
    size_t sweeps;
} account;

static struct {
    size_t sweeps, least_read, last_read, heap_size;
    uint64_t last_faults;
    uint64_t marking_time, price; /* the second is what beginning this epoch has cost */
} epoch;

/* Tags reuse objects without a sweep, and the other features must see every pointer. */
bool epoch_allows_young_sweeps(void) {
    return options.partial && options.mode != MODE_STRICT && !options.unaligned &&
           options.marking == MARKING_LINEAR && !options.dangling && !tags_are_on();
}

/* A method that is asked for by name is used whether it pays or not. */
static bool is_named(void) {
    return options.tracking == TRACKING_USERFAULTFD || options.tracking == TRACKING_SOFT_DIRTY;
}

static void publish(void) {
    const char *limit = evidence_obstacle();
    if (!*limit && !evidence_is_tracking())
        limit = frees_are_scattered ? too_many_writes : "sweeps are too short for tracking to pay";
    stats_note(FACT_evidence, evidence_names[evidence_in_use()]);
    stats_note(FACT_evidence_limit, limit);
}

static void begin_epoch(void) {
    ages_begin_epoch();
    ledger_note_epoch();
    publish();
}

bool epoch_check(void) {
    enum evidence before = evidence_in_use();
    bool holds = evidence_holds();
    if (evidence_in_use() != before)
        forecast_restart_young();
    if (!holds)
        begin_epoch();
    publish();
    return holds;
}

static void back_off(struct backoff *backoff) {
    backoff->left = backoff->last =
        (unsigned)min_size(max_size(2 * (size_t)backoff->last, FIRST_WAIT), LONGEST_WAIT);
}

/* Finding such a heap's pages takes much of a pass, and tracking would not spare that. */
static bool is_sparse(void) {
    return evidence_in_use() == EVIDENCE_NONE && forecast_plan_share() >= 15 &&
           heap_size() > SPARSE_HEAP * forecast_resident();
}

static bool trial_is_due(uint64_t time) {
    bool fits = time <= last_pass_capacity();
    if (evidence_in_use() == EVIDENCE_FORK)
        return !fits || fork_share >= FORK_TIME_SHARE;
    return time > FAR_TOO_LONG * last_pass_capacity() ||
           time_since_trial >= time * (fits ? PASSES_PER_TRIAL : LONG_PASSES_PER_TRIAL);
}

bool epoch_wants_tracking(void) {
    if (evidence_is_tracking() || for_good.left)
        return false;
    uint64_t time = forecast_time(PASS_YOUNG);
    return is_named() ||
           (time >= WORTH_TRACKING && !frees_are_scattered && !is_sparse() && trial_is_due(time));
}

bool epoch_can_wait_for_sweep(void) {
    return !is_named() && forecast_time(PASS_YOUNG) <= 3 * last_pass_capacity() / 2;
}

bool epoch_wants_tracking_once(void) {
    return evidence_in_use() == EVIDENCE_NONE && !for_one_sweep.left && !is_sparse() &&
           forecast_time(PASS_YOUNG) > last_pass_capacity();
}

/* Objects are aged last: one that is allocated meanwhile may be pointed to from a protected page.
 */
static bool protect(void) {
    uint64_t start = sys_cpu_time();
    struct range segments[HEAP_MAX_SEGMENTS];
    struct sweep_request request = {.heap = segments, .heap_count = heap_list_segments(segments)};
    size_t size = heap_size();
    bool is_protected = sweep_protect(&request, heap_scan_is_busy);
    begin_epoch();
    is_protected = is_protected && protection_confirm();
    publish();
    forecast_restart_young();
    forecast_update();
    epoch =
        (__typeof__(epoch)){.last_faults = usage_faults(false), .price = sys_cpu_time() - start};
    epoch.heap_size = size;
    return is_protected;
}

bool epoch_start_tracking(bool is_for_one_sweep) {
    uint64_t time = forecast_time(PASS_YOUNG);
    account = (__typeof__(account)){is_for_one_sweep, time, 2 * (int64_t)time, 0};
    time_since_trial = is_for_one_sweep ? time_since_trial : 0;
    bool has_method = evidence_start_tracking((enum tracking)options.tracking);
    if (!has_method || !protect()) {
        for_good.left = for_one_sweep.left = LONGEST_WAIT;
        publish();
    } else if (!is_for_one_sweep) {
        pacer_expect_short_sweeps(inheritance_exists() ? 0 : forecast_resident());
    }
    return has_method;
}

static void stop_tracking(const char *reason) {
    evidence_stop_tracking(reason);
    forecast_restart_young();
    publish();
}

/* A young sweep does the share of an untracked one's work that young objects have among those
 * freed. Coming more often is worth something too, since it saves memory. */
static int64_t saving(const struct epoch_outcome *outcome) {
    size_t released = excess(outcome->freed, outcome->newly_old);
    size_t untracked = triggers_threshold(&options, pacer_footprint());
    double share = (double)released / (double)max_size(outcome->freed, untracked / 4);
    return (int64_t)(share * (double)account.untracked_time);
}

/* Returns what the program's faults have cost since the last sweep. */
static uint64_t take_fault_time(const struct epoch_outcome *outcome) {
    uint64_t faults = usage_faults(false);
    size_t pages =
        min_size(faults - epoch.last_faults, excess(outcome->read, epoch.last_read) / PAGE);
    epoch.last_faults = faults;
    epoch.last_read = outcome->read;
    return pages * FAULT_TIME;
}

static void count_young_sweep(const struct epoch_outcome *outcome) {
    uint64_t fault_time = take_fault_time(outcome);
    int64_t most = 4 * (int64_t)account.untracked_time;
    account.balance += saving(outcome) - (int64_t)(outcome->time + fault_time);
    account.balance = account.balance < most ? account.balance : most;
    account.sweeps++;
    epoch.least_read = epoch.sweeps ? min_size(epoch.least_read, outcome->read) : outcome->read;
    epoch.marking_time += outcome->time;
    /* The busiest pages fault first, and the objects that were made old go first. */
    if (++epoch.sweeps <= 2) {
        size_t per_whole_sweep = triggers_threshold(&options, forecast_whole_read());
        epoch.price +=
            fault_time + (uint64_t)((double)forecast_time(PASS_WHOLE) * (double)outcome->newly_old /
                                    (double)per_whole_sweep);
    }
}

/* Starting afresh is due when a sweep costs more than the average has, the epoch's price included;
 * or before the last pass stops fitting. Times vary, so what is read must have grown too. */
static bool is_worn_out(const struct epoch_outcome *outcome) {
    /* The kernel calls all of a mapping soft-dirty once it has grown. */
    if (evidence_in_use() == EVIDENCE_SOFT_DIRTY && heap_size() != epoch.heap_size &&
        outcome->read > 4 * MIB)
        return true;
    if (outcome->read < epoch.least_read + max_size(epoch.least_read / 2, 2 * MIB))
        return false;
    return outcome->time * epoch.sweeps > epoch.marking_time + epoch.price ||
           (outcome->was_exact && outcome->time > last_pass_capacity() * 3 / 4);
}

static void review_untracked(const struct epoch_outcome *outcome) {
    for_good.left -= for_good.left != 0;
    for_one_sweep.left -= for_one_sweep.left != 0;
    time_since_trial += outcome->time;
    if (outcome->was_young && pacer_interval())
        fork_share = (unsigned)(7 * (uint64_t)fork_share +
                                min_size(100 * outcome->time / pacer_interval(), 100) + 4) /
                     8;
}

void epoch_review(const struct epoch_outcome *outcome, bool has_own_thread) {
    if (!outcome->was_young || !evidence_is_tracking())
        frees_are_scattered = outcome->scattered > outcome->read / TOO_SCATTERED;
    if (!evidence_is_tracking()) {
        review_untracked(outcome);
        if (has_own_thread && outcome->was_routine && epoch_wants_tracking())
            epoch_start_tracking(false);
    } else if (account.is_for_one_sweep) {
        time_since_trial += outcome->time;
        for_good.left -= for_good.left != 0;
        if (outcome->was_exact)
            for_one_sweep.last = 0;
        else
            back_off(&for_one_sweep);
        stop_tracking(too_many_writes);
    } else if (outcome->was_young) {
        count_young_sweep(outcome);
        if (account.balance < 0 && account.sweeps >= TRIAL_SWEEPS && !is_named()) {
            for_good.last = account.sweeps > LONGEST_WAIT ? 0 : for_good.last;
            back_off(&for_good);
            stop_tracking(too_many_writes);
        } else if (is_worn_out(outcome) &&
                   (has_own_thread || evidence_in_use() == EVIDENCE_SOFT_DIRTY)) {
            protect();
            account.balance -= (int64_t)epoch.price;
        }
    }
}

/* Beginning again would cost about as much as a whole sweep. */
uint64_t epoch_leader_patience(void) {
    return evidence_in_use() == EVIDENCE_USERFAULTFD
               ? min_size(100 * account.untracked_time, 60 * SECOND)
               : 0;
}

void epoch_stop_tracking(bool keep_if_possible) {
    if (!evidence_is_tracking() || (keep_if_possible && evidence_in_use() == EVIDENCE_SOFT_DIRTY))
        return;
    if (account.sweeps < 4 && !is_named())
        back_off(&for_good);
    stop_tracking(keep_if_possible ? "tracking has ended with the sweeping thread"
                                   : "a sweep has failed");
}

void epoch_forget(void) {
    for_good = for_one_sweep = (struct backoff){0, 0};
    fork_share = 0;
    frees_are_scattered = false;
    ages_begin_child();
    forecast_restart_young();
    publish();
    if (epoch_allows_young_sweeps()) {
        pacer_start_afresh();
        ledger_start_afresh();
    }
}
