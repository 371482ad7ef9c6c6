#include "lib/pace/pacer.h"

#include "lib/base/stats.h"
#include "lib/heap/spares.h"
#include "lib/heap/standby.h"
#include "platform/limits.h"
#include "platform/sys.h"

#include <jemalloc/jemalloc_layer.h>

/* How long an answer of "no limit", or of "far from it", is believed. */
#define HEADROOM_LIFETIME SECOND

/* Less than this is not worth a thread or a wait. */
#define MIN_RECLAIM MIB

/* Short waits suffice for a program that frees no more than this besides. */
#define RUNAWAY_MARGIN (4 * MIB)

static struct account {
    atomic_size_t unswept;  /* freed since the last sweep began */
    atomic_size_t sweeping; /* freed before that, while the sweep runs */
    atomic_size_t trigger;
} kept, dropped;

atomic_size_t pacer_headroom = SIZE_MAX;
static atomic_size_t growth;

/* What may be freed beyond twice the trigger, during a long sweep. */
static atomic_size_t slack;

static struct trigger_input input = {.headroom = SIZE_MAX};
static struct moment { uint64_t time, cpu_time; } sweep_began, previous_began;
static _Atomic uint64_t headroom_read;

static void set_triggers(void) {
    struct triggers pace = triggers_next(&options, &input);
    atomic_store(&kept.trigger, pace.trigger);
    atomic_store(&dropped.trigger, pace.dropped_trigger);
}

void pacer_create(void) {
    set_triggers();
}

void pacer_count_freed(size_t kept_bytes, size_t dropped_bytes) {
    if (kept_bytes)
        atomic_fetch_add(&kept.unswept, kept_bytes);
    if (dropped_bytes)
        atomic_fetch_add(&dropped.unswept, dropped_bytes);
    stats_add(STAT_bytes_quarantined, kept_bytes + dropped_bytes);
}

void pacer_hurry(size_t calls) {
    atomic_fetch_add(&dropped.unswept, atomic_load(&dropped.trigger) / calls);
}

static enum pressure pressure_on(struct account *account) {
    size_t unswept = atomic_load(&account->unswept), trigger = atomic_load(&account->trigger);
    /* A sweep's candidates can be far more than its trigger, and waiting would not lessen them. */
    size_t load = unswept + min_size(atomic_load(&account->sweeping), trigger);
    size_t limit = 2 * trigger + atomic_load(&slack);
    if (load >= limit + min_size(limit / 4 + RUNAWAY_MARGIN, atomic_load(&pacer_headroom) / 8))
        return PRESSURE_RUNAWAY;
    if (load >= limit)
        return PRESSURE_OVERRUN;
    return unswept >= trigger ? PRESSURE_DUE : PRESSURE_NONE;
}

enum pressure pacer_pressure(void) {
    enum pressure pressure = (enum pressure)max_size(pressure_on(&kept), pressure_on(&dropped));
    /* Only a leader can learn of a cgroup's limit, so the first one is called for early. */
    size_t share = atomic_load(&headroom_read) ? pacer_trigger() / 8 : 0;
    bool some = pacer_unswept() >= max_size(share, 2 * MIN_RECLAIM);
    return pressure == PRESSURE_NONE && some ? PRESSURE_SOME : pressure;
}

size_t pacer_trigger(void) {
    return atomic_load(&kept.trigger);
}

size_t pacer_unswept(void) {
    return atomic_load(&kept.unswept);
}

/* Reuse counts as growth too, which errs on the side of sweeping. */
bool pacer_count_growth(size_t size) {
    return atomic_fetch_add(&growth, size) + size > atomic_load(&pacer_headroom) / 2 &&
           pacer_unswept() + atomic_load(&kept.sweeping) + jemalloc_layer_dirty() + spares_size() +
                   standby_size() >=
               MIN_RECLAIM;
}

size_t pacer_begin_sweep(void) {
    struct moment now = {sys_now(), sys_process_time()};
    /* One of many processes that share the CPUs would otherwise take its sweeps for cheap. */
    input.interval = sweep_began.time ? min_size(now.time - sweep_began.time,
                                                 now.cpu_time - sweep_began.cpu_time)
                                      : 0;
    previous_began = sweep_began;
    sweep_began = now;
    input.freed = atomic_exchange(&kept.unswept, 0);
    atomic_store(&kept.sweeping, input.freed);
    atomic_store(&dropped.sweeping, atomic_exchange(&dropped.unswept, 0));
    return input.freed;
}

static void update_headroom(uint64_t now) {
    if (headroom_read && now - headroom_read < HEADROOM_LIFETIME &&
        atomic_load(&growth) < input.headroom / 4)
        return;
    headroom_read = now;
    atomic_store(&growth, 0);
    input.headroom = limits_headroom();
    atomic_store(&pacer_headroom, input.headroom);
}

size_t pacer_footprint(void) {
    return input.footprint;
}

uint64_t pacer_purge_window(void) {
    return triggers_purge_window(input.footprint + input.not_owned);
}

void pacer_read_limits(void) {
    update_headroom(sys_now());
    if (input.headroom / 4 < pacer_trigger())
        set_triggers();
}

void pacer_end_sweep(const struct sweep_cost *cost, bool may_open) {
    uint64_t now = sys_now();
    if (may_open)
        update_headroom(now);
    else
        atomic_store(&growth, 0);
    input.footprint = cost->footprint ? cost->footprint : input.footprint;
    input.held = cost->held;
    input.not_owned = excess(cost->whole_read, input.footprint);
    if (!cost->is_exceptional) {
        input.spared = cost->owned_read ? excess(input.footprint, cost->owned_read) : 0;
        input.foreign = cost->foreign_read;
        /* A slow sweep among quick ones would raise the trigger, and the faults that follow would
         * slow the next. */
        static uint64_t last_mark_time = 60 * SECOND;
        input.mark_time = min_size(cost->mark_time, last_mark_time + last_mark_time / 4);
        last_mark_time = cost->mark_time;
    }
    input.last_trigger = pacer_trigger();
    set_triggers();
    atomic_store(&kept.sweeping, 0);
    atomic_store(&dropped.sweeping, 0);
    atomic_store(&slack, 0);
    stats_add(STAT_sweep_ns, now - sweep_began.time);
}

void pacer_cancel_sweep(void) {
    atomic_fetch_add(&kept.unswept, atomic_exchange(&kept.sweeping, 0));
    atomic_fetch_add(&dropped.unswept, atomic_exchange(&dropped.sweeping, 0));
    atomic_store(&slack, 0);
    sweep_began = previous_began;
}

void pacer_expect_long_sweep(void) {
    size_t room = triggers_threshold(&options, input.footprint + input.not_owned / 4);
    atomic_store(&slack, min_size(room, input.headroom / 8));
}

void pacer_expect_short_sweeps(size_t footprint) {
    input.footprint = input.footprint ? input.footprint : footprint;
    input.spared = input.footprint - input.footprint / 16;
    input.mark_time /= 16;
    input.foreign = 0;
    input.last_trigger = pacer_trigger() / 4;
    set_triggers();
}

void pacer_start_afresh(void) {
    input = (struct trigger_input){.headroom = input.headroom};
    sweep_began = previous_began = (struct moment){0, 0};
    atomic_store(&kept.unswept, 0);
    atomic_store(&dropped.unswept, 0);
    set_triggers();
}

uint64_t pacer_interval(void) {
    return input.interval;
}

bool pacer_whole_is_due(const struct backlog *backlog) {
    return triggers_whole_is_due(&options, &input, backlog);
}
