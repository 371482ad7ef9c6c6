#include "lib/sweep/throttle.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/base/watch.h"
#include "lib/pace/pacer.h"
#include "lib/sweep/leader.h"
#include "platform/scheduling.h"
#include "platform/sys.h"
#include "sweeper/workers.h"

#define MAX_THROTTLE (100 * MILLISECOND)

/* Without background sweeping, the wait lasts until the sweep is over. */
static bool must_wait(void) {
    return pacer_pressure() == PRESSURE_OVERRUN || (!options.background && leader_is_busy());
}

static void throttle(void) {
    uint64_t start = sys_now(), limit = options.background ? MAX_THROTTLE : 100 * MAX_THROTTLE;
    for (;;) {
        unsigned ticket = workers_ticket();
        if (pacer_pressure() >= PRESSURE_DUE)
            leader_request(true);
        bool led = leader_exists();
        if (!must_wait() || !workers_help(ticket, led ? limit : MILLISECOND) || !led ||
            sys_now() - start >= limit)
            break;
    }
    stats_add(STAT_throttle_ns, sys_now() - start);
}

/* A leader that a demoted thread starts may stay demoted, and everyone would wait for it. */
static bool leaves_it_to_others(enum pressure pressure) {
    return pressure < PRESSURE_OVERRUN && !leader_exists() && scheduling_is_demoted();
}

void throttle_keep_pace(void) {
    enum pressure pressure = pacer_pressure();
    if (pressure >= (options.background ? PRESSURE_SOME : PRESSURE_DUE) &&
        !leaves_it_to_others(pressure)) {
        leader_request(pressure >= PRESSURE_DUE);
        if (must_wait())
            throttle();
    }
    report_pending();
    watch_report();
}
