/* Marks with the program's threads stopped: at once, or after a first pass while they run, and then
 * only for the pages that they wrote meanwhile. For a leader with a thread of its own. */
#pragma once

#include "sweeper/sweep.h"
#include "sweeper/tracking.h"

struct strict_pause {
    enum tracking tracking; /* TRACKING_AUTO if the world was not stopped */
    bool untracked;         /* by choice */
    uint64_t length;        /* nanoseconds */
};

/* Call after sweep_begin. With `may_skip_tracking`, it scans everything in the
 * pause where that has proved cheaper. `timeout` is for threads to stop, in nanoseconds. It fills
 * in the result of the pass that read everything. */
struct strict_pause strict_mark(enum tracking wanted, bool may_skip_tracking, uint64_t timeout,
                                struct pass_result *first);
