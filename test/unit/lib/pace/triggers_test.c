/* The arithmetic of pacing. */
#include "lib/pace/triggers.h"

#include "fixture.h"
#include "platform/sys.h"

#include <criterion/criterion.h>

static struct options settings = {.threshold = 15, .max_threshold = 60, .min_quarantine = 2 * MIB};
static struct trigger_input input = {.footprint = 1000 * MIB, .headroom = SIZE_MAX};

static size_t trigger(void) {
    return triggers_next(&settings, &input).trigger;
}

/* Where the trigger ends up if the program frees a MiB in each unit of time. */
static size_t settle(uint64_t mark_time) {
    input.mark_time = mark_time;
    for (int cycle = 0; cycle < 64; cycle++) {
        input.freed = input.last_trigger = trigger();
        input.interval = input.freed / MIB;
    }
    return (trigger() + MIB / 2) / MIB;
}

Test(triggers, starts_at_a_share_of_the_footprint_or_at_the_floor) {
    cr_assert_eq(trigger(), 150 * MIB);
    input.footprint = MIB;
    cr_assert_eq(trigger(), 2 * MIB);
}

Test(triggers, rises_with_the_cost_of_sweeping_up_to_the_ceiling_and_falls_again) {
    cr_assert_eq(settle(1), 150);
    size_t between = settle(45);
    cr_assert(150 < between && between < 600, "%zu", between);
    cr_assert_eq(settle(10000), 600);
    cr_assert_eq(settle(1), 150);
}

Test(triggers, a_low_ceiling_turns_adaptation_off) {
    settings.max_threshold = 15;
    cr_assert_eq(settle(10000), 150);
    settings.max_threshold = 1;
    cr_assert_eq(settle(10000), 150);
}

Test(triggers, leaves_room_under_a_memory_limit_but_never_reaches_zero) {
    input.headroom = 100 * MIB;
    cr_assert_leq(4 * trigger(), input.headroom);
    input.headroom = 0;
    cr_assert_gt(trigger(), 0);
}

Test(triggers, blocks_without_pages_may_pile_up_further) {
    cr_assert_gt(triggers_next(&settings, &input).dropped_trigger, 4 * trigger());
}

Test(triggers, purges_only_a_surplus) {
    cr_assert_eq(triggers_purge_amount(0, 0), 0);
    cr_assert_eq(triggers_purge_amount(MIB, 4 * MIB), 0);
    cr_assert_gt(triggers_purge_amount(GIB, 4 * MIB), GIB / 2);
    cr_assert_lt(triggers_purge_amount(GIB, 4 * MIB), GIB - 4 * MIB);
    for (int i = 0; i < 1000; i++) {
        size_t unused = fixture_random() >> 20;
        cr_assert_leq(triggers_purge_amount(unused, fixture_random() >> 20), unused);
    }
}

Test(triggers, a_larger_process_keeps_free_pages_for_longer) {
    cr_assert_gt(triggers_purge_window(0), 0);
    cr_assert_gt(triggers_purge_window(10 * GIB), 8 * triggers_purge_window(GIB));
}

Test(triggers, partial_sweeps_lower_the_floor_unless_the_threshold_is_fixed) {
    input.spared = 900 * MIB;
    cr_assert_eq(trigger(), 15 * MIB);
    settings.max_threshold = 15;
    cr_assert_eq(trigger(), 150 * MIB);
}

static bool whole_is_due(size_t bytes, uint64_t age_in_sweeps) {
    struct backlog backlog = {bytes, age_in_sweeps * 1000, 1000 * MIB, 1000, 0};
    return triggers_whole_is_due(&settings, &input, &backlog);
}

Test(triggers, a_backlog_below_the_threshold_never_gets_a_whole_sweep) {
    cr_assert_not(whole_is_due(149 * MIB, 1000000));
    cr_assert(whole_is_due(150 * MIB, 1000000));
}

Test(triggers, a_larger_backlog_waits_less_and_one_at_the_ceiling_not_at_all) {
    cr_assert_not(whole_is_due(150 * MIB, 5));
    cr_assert(whole_is_due(450 * MIB, 5));
    cr_assert_not(whole_is_due(599 * MIB, 0));
    cr_assert(whole_is_due(600 * MIB, 0));
}

Test(triggers, a_whole_sweep_of_shared_memory_waits_for_cpu_time) {
    input.footprint = 4 * MIB;
    struct backlog backlog = {4 * MIB, 100 * SECOND, 1000 * MIB, SECOND / 4, SECOND};
    cr_assert_not(triggers_whole_is_due(&settings, &input, &backlog));
    backlog.cpu_age = 50 * SECOND;
    cr_assert(triggers_whole_is_due(&settings, &input, &backlog));
}

Test(triggers, a_backlog_does_not_wait_near_the_memory_limit) {
    input.headroom = 80 * MIB;
    cr_assert_not(whole_is_due(9 * MIB, 0));
    cr_assert(whole_is_due(10 * MIB, 0));
}
