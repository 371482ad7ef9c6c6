// Holds the leader up between its taking a request and its counting what has been freed.
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "faults.h"
#include "runner.h"

static atomic_int is_held, may_go_on;

// Reading this clock is the first thing that a sweep does.
static int hold_leader(long number, const long arguments[6]) {
    if (number == SYS_clock_gettime && arguments[0] == CLOCK_PROCESS_CPUTIME_ID)
        for (is_held = true; !may_go_on;)
            sched_yield();
    return 0;
}

static void free_blocks(size_t total) {
    const size_t size = 64 * KIB;
    for (size_t freed = 0; freed < total; freed += size)
        free(memset(opaque(malloc(size)), 1, size));
}

// With min_quarantine=8M.
TEST_CASE(request_that_a_sweep_has_served_is_dropped) {
    fault_hook = hold_leader;
    free_blocks(9 * MIB);
    await(&is_held);
    free_blocks(MIB);
    may_go_on = true;
    CHECK(setuid(getuid()) == 0); // The leader deals with what was asked of it, and leaves.
    CHECK_CMP(counter("sweeps"), ==, 1);
}
