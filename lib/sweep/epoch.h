/* Decides when an epoch begins, and whether writes are tracked in it. For the leader.
 *
 * A young sweep reads what has been written in the epoch, which adds up. A new epoch makes that
 * little again, but costs a fault for each page that is written next, and makes all objects old. */
#pragma once

#include "platform/range.h"

/* Whether the options allow young sweeps. */
bool epoch_allows_young_sweeps(void);

/* Returns false if the evidence may have missed a write, and then begins a new epoch. */
bool epoch_check(void);

/* Whether tracking is expected to pay; and whether it is worth trying for one sweep, whose last
 * pass would otherwise not fit. Ask after forecast_update. */
bool epoch_wants_tracking(void);
bool epoch_wants_tracking_once(void);

/* Whether one more sweep can go without. Tracking then starts after it, when little is in
 * quarantine that a new epoch would leave to a whole sweep. */
bool epoch_can_wait_for_sweep(void);

/* For a leader with a thread of its own. Returns whether a new epoch has begun. */
bool epoch_start_tracking(bool for_one_sweep);

struct epoch_outcome {
    bool was_young, was_exact, was_routine;
    size_t freed, newly_old; /* by weight, since the sweep before */
    size_t read, scattered;  /* see candidates_scattered */
    uint64_t time;           /* of the marking */
};

/* After each marking that succeeded, and before its recycling: starts, renews or ends the tracking.
 */
void epoch_review(const struct epoch_outcome *outcome, bool has_own_thread);

/* For how many nanoseconds an idle leader should stay, since tracking may go with it. */
uint64_t epoch_leader_patience(void);

/* After a failure; and before the leader leaves, with `keep_if_possible`. */
void epoch_stop_tracking(bool keep_if_possible);

/* For the child of a fork. */
void epoch_forget(void);
