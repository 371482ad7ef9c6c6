/* Predicts what a pass over memory will cost, from the last one and from how the process has grown
 * since. For the leader. Times are nanoseconds of the CPU. */
#pragma once

#include "sweeper/sweep.h"

/* Looks at the process. Call it before the next three. */
void forecast_update(void);

/* PASS_WHOLE or PASS_YOUNG. */
uint64_t forecast_time(enum pass_kind kind);

/* The bytes that a whole pass would read, and the private ones that are resident. */
size_t forecast_whole_read(void);
size_t forecast_resident(void);

/* A pass that ran out of time counts as twice as long. */
void forecast_note(enum pass_kind kind, const struct pass_result *result, bool was_cut_short);

/* The evidence for young passes is new, so the last one says nothing. */
void forecast_restart_young(void);

/* How many percent of the last pass went on finding its pages. */
unsigned forecast_plan_share(void);
