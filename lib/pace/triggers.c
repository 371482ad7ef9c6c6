#include "lib/pace/triggers.h"

#include "platform/sys.h"

/* Doubling the trigger halves the time spent marking, and doubles the memory. The two are in
 * balance when marking takes this share of the time for each multiple of the threshold. */
#define TIME_PER_MULTIPLE 0.12

#define STEADY_WITHIN 0.1

/* Unless max_threshold says otherwise, the ceiling is this many times the threshold. */
#define DEFAULT_CEILING 8

/* Memory that the process does not own raises the trigger only to keep marking below this share,
 * and only by the threshold of what is read of it, or by this fraction of all of it. */
#define MOST_TIME 0.08
#define NOT_OWNED_SHARE 64
#define MOST_FOR_NOT_OWNED 12 /* times min_quarantine, for that fraction */

/* What a whole sweep spends on such memory, and on descriptors, is paid by each of many processes.
 * So it gets a smaller share, of the CPU time. The process's own memory is read at this many bytes
 * a nanosecond at least. */
#define NOT_OWNED_TIME_PER_MULTIPLE 0.02
#define SLOWEST_READING 2

/* Each sweep spends a little on every MiB of addresses, and a core dump may hold them all. */
#define MIN_DROPPED_TRIGGER (8 * GIB)
#define MIN_TRIGGER_NEAR_LIMIT (256 * KIB)

/* The balance lies at a square root. One step of Newton's method for each sweep gets there without
 * letting one odd cycle set the pace. */
static size_t balanced_trigger(const struct trigger_input *input, size_t base, size_t ceiling) {
    if (input->interval == 0 || input->last_trigger == 0)
        return 0;
    double share = (double)input->mark_time / (double)input->interval;
    double square = (double)base * (double)input->freed * share / TIME_PER_MULTIPLE;
    double last = (double)input->last_trigger, quotient = square / last;
    double next = (last + (quotient < 2 * last ? quotient : 2 * last)) / 2;
    /* Each rise costs page faults, and each fall a purge. */
    if (next > last * (1 - STEADY_WITHIN) && next < last * (1 + STEADY_WITHIN))
        next = last;
    return next < (double)ceiling ? (size_t)next : ceiling;
}

size_t triggers_threshold(const struct options *settings, size_t read) {
    return max_size(read / 100 * settings->threshold, settings->min_quarantine);
}

static size_t ceiling_for(const struct options *settings, size_t base) {
    size_t highest = settings->max_threshold == OPTION_AUTO ? DEFAULT_CEILING * settings->threshold
                                                            : settings->max_threshold;
    return max_size(base * highest / settings->threshold, base);
}

/* A small process's sweeps are mostly fixed costs, and a few MiB more are worth their saving. */
static size_t cheap_memory(const struct options *settings, size_t base) {
    return max_size(base, 4 * settings->min_quarantine);
}

static size_t trigger_for_foreign(const struct options *settings,
                                  const struct trigger_input *input) {
    double affordable = input->interval ? (double)input->freed * (double)input->mark_time /
                                              (double)input->interval / MOST_TIME
                                        : 0;
    size_t most = max_size(triggers_threshold(settings, input->foreign),
                           min_size(input->not_owned / NOT_OWNED_SHARE,
                                    MOST_FOR_NOT_OWNED * settings->min_quarantine));
    return affordable < (double)most ? (size_t)affordable : most;
}

/* The same balance: the square of the backlog, over its rate of growth, is backlog times age. */
bool triggers_whole_is_due(const struct options *settings, const struct trigger_input *input,
                           const struct backlog *backlog) {
    size_t base = triggers_threshold(settings, input->footprint);
    size_t read = max_size(backlog->whole_read, input->footprint);
    if (backlog->bytes >= ceiling_for(settings, triggers_threshold(settings, read)) ||
        backlog->bytes >= max_size(input->headroom / 8, MIN_TRIGGER_NEAR_LIMIT))
        return true;
    double multiples = (double)backlog->bytes / (double)cheap_memory(settings, base);
    uint64_t not_owned_time =
        excess(backlog->whole_time, input->footprint / SLOWEST_READING + 2 * MILLISECOND);
    return backlog->bytes >= base &&
           multiples * (double)backlog->age * TIME_PER_MULTIPLE >= (double)backlog->whole_time &&
           multiples * (double)backlog->cpu_age * NOT_OWNED_TIME_PER_MULTIPLE >=
               (double)not_owned_time;
}

struct triggers triggers_next(const struct options *settings, const struct trigger_input *input) {
    size_t base = triggers_threshold(settings, input->footprint),
           ceiling = ceiling_for(settings, base);
    size_t floor =
        triggers_threshold(settings, excess(input->footprint, ceiling > base ? input->spared : 0));
    size_t trigger =
        max_size(balanced_trigger(input, cheap_memory(settings, base), ceiling), floor);
    trigger = max_size(trigger, trigger_for_foreign(settings, input));
    /* What stays in quarantine costs each sweep a little too. */
    trigger = max_size(trigger, min_size(input->held / 128, 64 * MIB));
    /* Up to twice the trigger is in quarantine, and as much again can lie in free pages. */
    trigger = min_size(trigger, max_size(input->headroom / 4, MIN_TRIGGER_NEAR_LIMIT));

    size_t dropped = max_size(MIN_DROPPED_TRIGGER, 4 * input->footprint);
    return (struct triggers){trigger, max_size(dropped, input->held / 4)};
}

/* Faulting a page in again takes about 2 us. Waiting a little more than that for each page of the
 * footprint, a purge saves a larger share of the memory than it can cost of the time. */
uint64_t triggers_purge_window(size_t footprint) {
    return max_size(footprint / (4 * KIB) * 3 * MICROSECOND, 50 * MILLISECOND);
}

size_t triggers_purge_amount(size_t unused, size_t reserve) {
    return excess(unused, reserve) / 4 * 3;
}
