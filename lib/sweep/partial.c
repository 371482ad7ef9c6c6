#include "lib/sweep/partial.h"

#include "lib/base/options.h"
#include "lib/heap/ages.h"
#include "lib/heap/seal.h"
#include "lib/heap/tags.h"
#include "lib/pace/pacer.h"
#include "lib/pace/triggers.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/walk.h"
#include "platform/sys.h"
#include "sweeper/tracking.h"

/* Below this, a sweep's fixed costs leave little to save. */
#define MIN_FOOTPRINT (16 * MIB)

/* The first write to a protected page costs the program as much as this many readings of it. */
#define FAULT_PRICE 4

/* So a trial comes first, on evenly spread parts of the heap. */
#define TRIAL_PARTS 64
#define TRIAL_SHARE 16 /* one page in this many */

/* Counts of sweeps. */
#define FIRST_WAIT 6
#define LONGEST_WAIT 64
#define TO_JUDGE 3

/* There is a whole sweep at the latest when this many thresholds have been freed. */
#define THRESHOLDS_PER_WHOLE 32

static struct state {
    enum { WAITING, TRYING, IN_USE } stage;
    size_t sweeps;       /* in this stage; when in use, the partial ones */
    size_t wait;         /* after a disappointment */
    size_t misses;       /* partial sweeps in a row that did not pay */
    size_t read;         /* by all partial sweeps under this protection */
    size_t old, freed;   /* since the last whole sweep */
    size_t trial_stride; /* bytes */
} state;

/* Tags reuse objects without a sweep, and the other features must see every pointer. */
static bool is_allowed(void) {
    return options.partial && options.mode == MODE_CONCURRENT && !options.unaligned &&
           options.marking == MARKING_LINEAR && !options.dangling && !tags_are_on();
}

bool partial_is_in_use(void) {
    return state.stage == IN_USE;
}

bool partial_is_ready(void) {
    size_t threshold = triggers_threshold(&options, pacer_footprint());
    return partial_is_in_use() && !tracking_avoids_userfaultfd() && !seal_is_running_short() &&
           state.old < threshold && state.freed < THRESHOLDS_PER_WHOLE * threshold;
}

static struct range trial_part(size_t index) {
    uintptr_t start = heap.base + index * state.trial_stride;
    return (struct range){start, start + state.trial_stride / TRIAL_SHARE};
}

/* Objects are aged last: one that is allocated meanwhile may be pointed to from a protected page.
 */
static bool protect(bool trial) {
    struct range segments[HEAP_MAX_SEGMENTS];
    size_t count = heap_list_segments(segments);
    state.trial_stride = align_up(heap_size() / TRIAL_PARTS, TRIAL_SHARE * sys_page_size());
    struct pagemap pagemap;
    pagemap_open(&pagemap);
    bool kept = tracking_keep(&pagemap, segments, count);
    for (size_t i = 0; kept && i < (trial ? TRIAL_PARTS : count); i++)
        tracking_protect(trial ? trial_part(i) : segments[i]);
    pagemap_close(&pagemap);
    if (!kept || tracking_can_be_bypassed())
        return false;
    walk_heap(heap_size(), ages_make_old);
    return true;
}

static void count_needed(void *bytes, struct range range) {
    for (uintptr_t at = range.start; at < range.end; at += PAGE)
        *(size_t *)bytes += heap_scan_needs_page((at - heap.base) / PAGE, false) ? PAGE : 0;
}

/* What a partial sweep would have read, had all the heap been protected. */
static size_t estimate_from_trial(void) {
    struct pagemap pagemap;
    pagemap_open(&pagemap);
    size_t unwritten = 0;
    for (size_t i = 0; i < TRIAL_PARTS; i++) {
        size_t all = 0, written = 0;
        count_needed(&all, trial_part(i));
        if (pagemap_find(&pagemap, PAGEMAP_UNPROTECTED, trial_part(i), count_needed, &written) == 0)
            unwritten += excess(all, written);
    }
    pagemap_close(&pagemap);
    return excess(pacer_footprint(), unwritten * TRIAL_SHARE);
}

/* A partial sweep does the share of a whole one's work that young objects have among those freed.
 * It still walks the tables of the whole heap. */
static bool pays(size_t read, size_t freed, size_t newly_old) {
    size_t whole = pacer_footprint();
    size_t young_percent = 100 - min_size(100 * newly_old / (freed + 1), 100);
    return read + whole / 12 < whole / 100 * young_percent * 2 / 3;
}

/* Written pages add up. Starting afresh is due when they cost more than the average sweep has, the
 * price of the protection included. */
static bool is_worn_out(size_t read) {
    size_t price = FAULT_PRICE * (read + 2 * pacer_trigger()) + pacer_footprint();
    return read * state.sweeps > state.read + price;
}

static void give_up(bool disappointed) {
    tracking_end();
    size_t wait = disappointed ? min_size(2 * state.wait + FIRST_WAIT, LONGEST_WAIT) : 0;
    state = (struct state){.wait = wait};
}

static void enter(bool trial) {
    state = (struct state){.stage = trial ? TRYING : IN_USE, .wait = state.wait, .old = state.old};
    if (!protect(trial))
        give_up(true);
}

static void count_partial_sweep(const struct partial_outcome *outcome) {
    size_t newly_old = excess(outcome->old, state.old);
    state.misses = pays(outcome->read, outcome->freed, newly_old) ? 0 : state.misses + 1;
    state.old = outcome->old;
    state.freed += outcome->freed;
    state.read += outcome->read;
    state.sweeps++;
}

static void review_use(const struct partial_outcome *outcome) {
    if (outcome->was_partial)
        count_partial_sweep(outcome);
    else
        state.old = state.freed = 0;
    if (state.misses == TO_JUDGE || pacer_footprint() < MIN_FOOTPRINT / 2)
        give_up(state.sweeps < 4 * TO_JUDGE);
    else if (outcome->was_partial && is_worn_out(outcome->read))
        enter(false);
}

void partial_review(const struct partial_outcome *outcome) {
    if (!is_allowed())
        return;
    if (outcome->failed) {
        partial_end();
    } else if (state.stage == IN_USE) {
        review_use(outcome);
    } else if (state.stage == WAITING) {
        if (++state.sweeps >= FIRST_WAIT + state.wait && pacer_footprint() >= MIN_FOOTPRINT)
            enter(true);
    } else if (++state.sweeps == TO_JUDGE) {
        if (pays(estimate_from_trial(), outcome->freed, outcome->old))
            enter(false);
        else
            give_up(true);
    }
}

void partial_end(void) {
    give_up(false);
}

void partial_forget(void) {
    state = (struct state){0};
}
