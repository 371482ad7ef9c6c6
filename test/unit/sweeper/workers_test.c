/* The parallel-for. The jobs' data is not atomic, so TSan checks the promised ordering. */
#include "sweeper/workers.h"

#include "fixture.h"
#include "platform/sys.h"

#include <criterion/criterion.h>
#include <pthread.h>

enum { HELPERS = 3, MUTATORS = 2, TASKS = 200, JOBS = 500 };

static void set_up(void) {
    fixture_regions();
    workers_create(HELPERS, MUTATORS);
}

TestSuite(workers, .init = set_up);

static size_t runs[TASKS], increment, wrong, scanned;
static atomic_uint arrived, workers_seen;
static atomic_bool finished;

static void count_run(struct worker *worker, size_t index) {
    runs[index] += increment;
    worker->scanned++;
}

static void run_many_jobs(void *unused) {
    (void)unused;
    workers_start_helpers();
    for (increment = 1; increment <= JOBS; increment++) {
        size_t count = increment % TASKS;
        memset(runs, 0, sizeof runs);
        workers_run(count, count_run);
        for (size_t i = 0; i < TASKS; i++)
            wrong += runs[i] != (i < count ? increment : 0);
        wrong += workers_take_scanned() != count;
        scanned += count;
    }
    workers_stop_helpers();
}

/* Ends only once every worker is inside a task at the same time. */
static void meet(struct worker *worker, size_t index) {
    (void)index;
    atomic_fetch_or(&workers_seen, 1U << worker->index);
    atomic_fetch_add(&arrived, 1);
    while (atomic_load(&arrived) < 1 + HELPERS + MUTATORS)
        sys_nap(100 * MICROSECOND);
}

static void run_meeting(void *unused) {
    (void)unused;
    workers_start_helpers();
    workers_run(1 + HELPERS + MUTATORS, meet);
    workers_stop_helpers();
}

static void *be_a_mutator(void *unused) {
    for (;;) {
        unsigned ticket = workers_ticket();
        if (atomic_load(&finished))
            return unused;
        workers_help(ticket, FOREVER);
    }
}

static void lead_with_mutators(void (*main)(void *), size_t count) {
    pthread_t mutators[count];
    atomic_store(&finished, false);
    for (size_t i = 0; i < count; i++)
        cr_assert_eq(pthread_create(&mutators[i], NULL, be_a_mutator, NULL), 0);
    cr_assert_eq(workers_start_leader(main), 0);
    workers_join_leader();
    atomic_store(&finished, true);
    workers_wake();
    for (size_t i = 0; i < count; i++)
        pthread_join(mutators[i], NULL);
}

Test(workers, each_task_runs_once_under_successive_leaders) {
    for (int leader = 0; leader < 5; leader++)
        lead_with_mutators(run_many_jobs, MUTATORS + 1); /* one finds no worker */
    cr_assert_gt(scanned, 0);
    cr_assert_eq(wrong, 0);
}

Test(workers, helpers_and_mutators_all_take_part) {
    lead_with_mutators(run_meeting, MUTATORS);
    cr_assert_eq(atomic_load(&workers_seen), (1U << (1 + HELPERS + MUTATORS)) - 1);
}

Test(workers, a_mutator_sleeps_unless_woken_since_its_ticket) {
    unsigned ticket = workers_ticket();
    cr_assert_not(workers_help(ticket, MILLISECOND));
    workers_wake();
    cr_assert(workers_help(ticket, FOREVER));
}
