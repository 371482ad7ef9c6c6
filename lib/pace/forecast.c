#include "lib/pace/forecast.h"

#include "platform/sys.h"
#include "sweeper/epoll.h"
#include "sweeper/evidence.h"

/* First guesses, in bytes for each nanosecond: reading private and shared memory, and asking about
 * pages with each kind of evidence. */
#define PRIVATE_SPEED 10
#define SHARED_SPEED 4
static const size_t asking_speed[EVIDENCE_COUNT] = {PRIVATE_SPEED, 120, 120, 800};

/* What a page adds that has been written for the first time. */
#define TIME_PER_FAULT 400

/* A larger shared mapping is likely to be mostly empty. */
#define LARGEST_SHARED (4 * GIB)

struct sight {
    size_t resident, shared;
    uint64_t faults;
};
static struct sight now;

static struct record {
    uint64_t time;
    size_t read;
    struct sight then;
    bool is_guess; /* to be made at the next look */
} whole, young;
static unsigned plan_share;

void forecast_update(void) {
    uint64_t faults = usage_faults(false);
    if (!faults || faults != now.faults || young.is_guess) { /* else it has not grown */
        struct usage usage;
        usage_read(&usage);
        now.resident = usage.anonymous;
    }
    now.faults = faults;
    if (young.is_guess)
        young = (struct record){now.resident / asking_speed[evidence_in_use()], 0, now, false};
}

uint64_t forecast_time(enum pass_kind kind) {
    const struct record *record = kind == PASS_YOUNG ? &young : &whole;
    uint64_t growth = excess(now.resident, record->then.resident) / PRIVATE_SPEED;
    if (kind != PASS_YOUNG)
        growth += excess(now.shared, record->then.shared) / SHARED_SPEED;
    else if (evidence_is_tracking())
        growth = max_size(growth, excess(now.faults, record->then.faults) * TIME_PER_FAULT);
    return record->time + growth + epoll_expected_cost(kind != PASS_YOUNG);
}

size_t forecast_whole_read(void) {
    return whole.read + excess(now.resident, whole.then.resident) +
           excess(now.shared, whole.then.shared);
}

unsigned forecast_plan_share(void) {
    return plan_share;
}

size_t forecast_resident(void) {
    return now.resident;
}

/* Passes that keep their plan are much quicker than the others, so a record falls slowly. */
void forecast_note(enum pass_kind kind, const struct pass_result *result, bool was_cut_short) {
    struct record *record = kind == PASS_YOUNG ? &young : &whole;
    uint64_t time = was_cut_short ? 2 * result->time : result->time;
    plan_share = (unsigned)(100 * result->plan_time / max_size(result->time, 1));
    now.shared = min_size(result->shared_size, LARGEST_SHARED);
    *record = (struct record){max_size(time, (record->time + time) / 2),
                              was_cut_short ? forecast_whole_read() : result->read, now, false};
}

void forecast_restart_young(void) {
    young.is_guess = true;
}
