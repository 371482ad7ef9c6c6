// A seccomp filter binds the thread that installs it and the threads that this one then creates.
// The argument is the filter's verdict: fail or kill.
#include "compat.h"
#include "filter.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

static pthread_barrier_t turn;

static uint32_t verdict(void) {
    return strcmp(test_argument(0), "kill") == 0 ? SECCOMP_RET_KILL_PROCESS
                                                 : SECCOMP_RET_ERRNO | EPERM;
}

static pthread_t start_partner(void *(*run)(void *)) {
    CHECK(pthread_barrier_init(&turn, NULL, 2) == 0);
    return start_thread(run, NULL);
}

static void meet(void) {
    pthread_barrier_wait(&turn);
}

// Under this filter the heap cannot grow, and no sweep can succeed.
static void forbid_the_essentials(void) {
    static const int calls[] = {SYS_mmap, SYS_openat, SYS_clone, SYS_clone3};
    filter_install(BY_PRCTL, calls, COUNT_OF(calls), verdict(), SECCOMP_RET_ALLOW);
}

// The product makes these calls, on the program's threads too, but can do without.
static void forbid_the_optional(enum route route) {
    static const int calls[] = {SYS_process_vm_readv, SYS_close_range};
    filter_install(route, calls, COUNT_OF(calls), verdict(), SECCOMP_RET_ALLOW);
}

static void check_unhindered(void) {
    void *block = malloc(64 * MIB);
    CHECK(block);
    free(block);
    sweep_now();
    check_sweeps_continue();
}

static void *run_unhindered(void *unused) {
    check_unhindered();
    return unused;
}

static void *confine_self(void *unused) {
    forbid_the_essentials();
    return unused;
}

static void *confine_self_and_stay(void *unused) {
    forbid_the_essentials();
    meet();
    meet();
    return unused;
}

TEST_CASE(filtered_thread_has_ended) {
    join_thread(start_thread(confine_self, NULL));
    check_unhindered();
}

TEST_CASE(older_thread_is_free) {
    pthread_t confined = start_partner(confine_self_and_stay);
    meet();
    check_unhindered();
    meet();
    join_thread(confined);
}

TEST_CASE(thread_and_child_of_a_free_thread_are_free) {
    pthread_t confined = start_partner(confine_self_and_stay);
    meet();
    join_thread(start_thread(run_unhindered, NULL));
    in_child(check_unhindered);
    meet();
    join_thread(confined);
}

static void *wait_and_run(void *unused) {
    meet();
    return run_unhindered(unused);
}

// It has never called the allocator before.
TEST_CASE(older_idle_thread_is_free) {
    pthread_t idle = start_partner(wait_and_run);
    churn(MIB);
    forbid_the_essentials();
    meet();
    join_thread(idle);
}

static void *create_heirs(void *unused) {
    forbid_the_optional(BY_SYSCALL);
    join_thread(start_thread(run_unhindered, NULL));
    in_child(check_unhindered);
    return unused;
}

TEST_CASE(thread_and_child_of_a_filtered_thread_are_bound) {
    join_thread(start_thread(create_heirs, NULL));
    check_unhindered();
}

static void *leave_an_heir(void *heir) {
    forbid_the_optional(BY_SYSCALL);
    *(pthread_t *)heir = start_partner(wait_and_run);
    return NULL;
}

// By the heir's first call, its creator is gone, and the newest filter is not its own.
TEST_CASE(heir_keeps_the_right_filter) {
    pthread_t heir;
    join_thread(start_thread(leave_an_heir, &heir));
    join_thread(start_thread(confine_self, NULL));
    meet();
    join_thread(heir);
}

static void *run_before_and_after(void *unused) {
    check_unhindered();
    meet();
    return wait_and_run(unused);
}

TEST_CASE(synchronised_filter_binds_older_threads) {
    pthread_t older = start_partner(run_before_and_after);
    meet();
    forbid_the_optional(BY_SYSCALL_FOR_ALL_THREADS);
    meet();
    join_thread(older);
    visit_workers(filter_check_thread);
}

static pthread_t main_thread;

static void *outlive_the_main_thread(void *unused) {
    filter_forbid(BY_PRCTL, SYS_acct, verdict());
    meet();
    join_thread(main_thread);
    check_sweeps_continue();
    visit_workers(filter_check_thread);
    exit(0);
    return unused;
}

TEST_CASE(no_worker_outlives_the_last_free_thread) {
    main_thread = pthread_self();
    start_partner(outlive_the_main_thread);
    meet();
    check_unhindered();
    pthread_exit(NULL);
}

static void *confine_self_first(void *unused) {
    filter_forbid(BY_PRCTL, SYS_acct, verdict());
    meet();
    meet();
    return unused;
}

TEST_CASE(no_worker_stays_outside_as_threads_enter_in_turn) {
    pthread_t first = start_partner(confine_self_first);
    meet();
    check_unhindered();
    filter_forbid(BY_PRCTL, SYS_acct, verdict());
    visit_workers(filter_check_thread);
    check_unhindered();
    visit_workers(filter_check_thread);
    meet();
    join_thread(first);
}
