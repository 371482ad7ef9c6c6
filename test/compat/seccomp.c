// Programs that sandbox themselves with seccomp, or start inside a filter.
#include "compat.h"
#include "filter.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

// What sshd's unprivileged process may do with memory, and what this test needs to report.
static void check_inside_an_allow_list(enum route route) {
    static const int calls[] = {
        SYS_read,           SYS_write,         SYS_close,    SYS_brk,       SYS_mmap,
        SYS_munmap,         SYS_mremap,        SYS_madvise,  SYS_futex,     SYS_getpid,
        SYS_mprotect,       SYS_gettid,        SYS_exit,     SYS_getrusage, SYS_exit_group,
        SYS_rt_sigprocmask, SYS_clock_gettime, SYS_getrandom};
    static void *volatile dangling;
    filter_install(route, calls, COUNT_OF(calls), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    free(dangling = allocate(HELD_SIZE));
    check_memory_bounded();
    free(allocate(4 * MIB));
    check_held(dangling, HELD_SIZE);
}

TEST_CASE(allow_list_before_any_sweep) {
    check_inside_an_allow_list(BY_PRCTL);
}

TEST_CASE(allow_list_by_prctl) {
    start_workers();
    check_inside_an_allow_list(BY_PRCTL);
}

TEST_CASE(allow_list_by_syscall) {
    start_workers();
    check_inside_an_allow_list(BY_SYSCALL);
}

TEST_CASE(allow_list_for_all_threads) {
    start_workers();
    check_inside_an_allow_list(BY_SYSCALL_FOR_ALL_THREADS);
}

TEST_CASE(no_thread_stays_outside) {
    for (enum route route = BY_PRCTL; route <= BY_SYSCALL; route++) {
        start_workers();
        filter_forbid(route, SYS_acct, SECCOMP_RET_KILL_PROCESS);
        visit_workers(filter_check_thread);
        check_sweeps_continue();
        visit_workers(filter_check_thread);
    }
}

static void check_with_threads_forbidden(uint32_t verdict) {
    static const int calls[] = {SYS_clone, SYS_clone3};
    start_workers();
    filter_install(BY_PRCTL, calls, COUNT_OF(calls), verdict, SECCOMP_RET_ALLOW);
    check_sweeps_continue();
}

TEST_CASE(threads_kill) {
    check_with_threads_forbidden(SECCOMP_RET_KILL_PROCESS);
}

TEST_CASE(threads_fail) {
    check_with_threads_forbidden(SECCOMP_RET_ERRNO | EPERM);
}

// Sweeping has another way to do the job of each of these calls.
TEST_CASE(optional_calls_kill) {
    static const int calls[] = {SYS_userfaultfd,       SYS_ioctl,
                                SYS_close_range,       SYS_process_vm_readv,
                                SYS_sched_getaffinity, SYS_membarrier};
    start_workers();
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        pid_t child = fork();
        if (child == 0) {
            fprintf(stderr, "forbidding call %d\n", calls[i]);
            filter_forbid(BY_SYSCALL, calls[i], SECCOMP_RET_KILL_PROCESS);
            check_sweeps_continue();
            exit(0);
        }
        join_child(child);
    }
}

TEST_CASE(opening_files_traps) {
    start_workers();
    filter_forbid(BY_SYSCALL, SYS_openat, SECCOMP_RET_TRAP);
    check_memory_bounded();
}

static void *sandboxed_thread(void *unused) {
    check_inside_an_allow_list(BY_PRCTL);
    return unused;
}

TEST_CASE(one_thread_in_a_sandbox) {
    start_workers();
    join_thread(start_thread(sandboxed_thread, NULL));
    check_memory_bounded();
}

TEST_CASE(strict_seccomp_mode) {
    static void *blocks[4096];
    if (status_field("Seccomp") != 0)
        SKIP("already inside a filter");
    start_workers();
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = allocate(64);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    // glibc keeps blocks this small without a system call. Only exit is allowed, not exit_group,
    // so the process ends only if no other thread is left.
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
    syscall(SYS_exit, 0);
}

TEST_CASE(after_exec) {
    void *ballast = allocate(64 * MIB);
    start_churners();
    check_sweeps_continue();
    stop_churners();
    free(ballast);
}

// Calls that Docker's default profile or systemd's @system-service refuses.
TEST_CASE(inherited_filter) {
    static const int calls[] = {
        SYS_userfaultfd,    SYS_unshare,       SYS_setns,           SYS_ptrace,
        SYS_kcmp,           SYS_bpf,           SYS_mincore,         SYS_mbind,
        SYS_pkey_alloc,     SYS_pkey_mprotect, SYS_perf_event_open, SYS_io_uring_setup,
        SYS_process_madvise};
    filter_install(BY_PRCTL, calls, COUNT_OF(calls), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    filter_forbid(BY_PRCTL, SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS);
    exec_case("after_exec");
}

TEST_CASE(failed_installation_changes_nothing) {
    // libseccomp probes the kernel with calls like these.
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1 && errno == EINVAL);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1 && errno == EFAULT);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 8) == -1 && errno == EFAULT);
    start_workers();
    check_sweeps_continue();
}
