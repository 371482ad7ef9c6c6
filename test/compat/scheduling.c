// Workers run as the process did at start-up, whichever thread starts them. Needs helpers=2.
#include "compat.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

enum { WORKERS = 3 };

struct schedule {
    int policy, nice;
    cpu_set_t cpus;
};

// False if the thread has ended.
static bool read_schedule(pid_t thread, struct schedule *schedule) {
    errno = 0;
    schedule->policy = sched_getscheduler(thread);
    schedule->nice = getpriority(PRIO_PROCESS, (id_t)thread);
    return sched_getaffinity(thread, sizeof schedule->cpus, &schedule->cpus) == 0 && errno == 0;
}

static void check_like_this_thread(const char *folder) {
    struct schedule own, worker;
    CHECK(read_schedule(0, &own));
    if (!read_schedule((pid_t)strtol(strrchr(folder, '/') + 1, NULL, 10), &worker))
        return;
    CHECK_CMP(worker.policy, ==, own.policy);
    CHECK_CMP(worker.nice, ==, own.nice);
    CHECK(CPU_EQUAL(&worker.cpus, &own.cpus));
}

static void (*change)(void);

static void *change_and_sweep(void *unused) {
    change();
    sweep_now();
    return unused;
}

// A worker that could not shed what it inherited has left by the second of these sweeps.
static void check_not_inherited(void (*how)(void)) {
    CHECK_CMP(visit_workers(NULL), ==, 0);
    change = how;
    join_thread(start_thread(change_and_sweep, NULL));
    sweep_now();
    CHECK_EVENTUALLY((sweep_now(), visit_workers(NULL) == WORKERS));
    visit_workers(check_like_this_thread);
}

static void be_nicer(void) {
    int nice = getpriority(PRIO_PROCESS, 0);
    if (nice == 19)
        SKIP("already at the lowest priority");
    CHECK(setpriority(PRIO_PROCESS, 0, nice + 1) == 0);
}

static void be_less_nice(void) {
    if (setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 1) != 0)
        SKIP("no right to raise a priority");
}

static void be_idle(void) {
    CHECK(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
}

static void be_batch(void) {
    CHECK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0);
}

static void be_real_time(void) {
    if (sched_setscheduler(0, SCHED_RR, &(struct sched_param){1}) != 0)
        SKIP("no right to a real-time policy");
}

static void keep_to_one_cpu(void) {
    cpu_set_t cpus;
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    if (CPU_COUNT(&cpus) < 2)
        SKIP("there is only one CPU");
    int cpu = sched_getcpu();
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

static void drop_the_right_to_raise_priorities(void) {
    set_limit(RLIMIT_NICE, 0);
    if (geteuid() == 0)
        CHECK(setuid(NOBODY) == 0);
}

TEST_CASE(nicer) {
    check_not_inherited(be_nicer);
}

TEST_CASE(less_nice) {
    check_not_inherited(be_less_nice);
}

TEST_CASE(idle) {
    check_not_inherited(be_idle);
}

TEST_CASE(batch) {
    check_not_inherited(be_batch);
}

TEST_CASE(real_time) {
    check_not_inherited(be_real_time);
}

TEST_CASE(one_cpu) {
    check_not_inherited(keep_to_one_cpu);
}

TEST_CASE(nicer_without_privilege) {
    drop_the_right_to_raise_priorities();
    check_not_inherited(be_nicer);
}

TEST_CASE(idle_without_privilege) {
    drop_the_right_to_raise_priorities();
    check_not_inherited(be_idle);
}

static void undo_the_start(void) {
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
    CHECK(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) == 0);
}

TEST_CASE(after_exec) {
    check_not_inherited(undo_the_start);
}

// As under nice, chrt and taskset.
TEST_CASE(started_with_less) {
    be_nicer();
    be_batch();
    keep_to_one_cpu();
    exec_case("after_exec");
}
