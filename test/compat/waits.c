// A blocking call cannot tell that strict mode stopped its thread.
#include "blocking_calls.h"
#include "waiter.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

static void each_call(int timeout_ms, bool (*applies)(const struct blocking_call *),
                      void (*check)(const struct blocking_call *)) {
    for (const struct blocking_call *call = blocking_calls;
         call < blocking_calls + blocking_call_count; call++) {
        if (!(call->restarts || is_finished_here(call->name)) || (applies && !applies(call)) ||
            !blocking_call_begin(call, timeout_ms))
            continue;
        start_waiter(call->name, call->call);
        check(call);
        blocking_call_end();
    }
}

static bool has_timeout(const struct blocking_call *call) {
    return call->on_timeout != NO_TIMEOUT;
}

// A timeout that each stop started afresh would never end. A socket's may end a tick early.
static void check_timeout(const struct blocking_call *call) {
    AWAIT(waiter.id);
    // A call through syscall() is told by what the thread is seen to be blocked in.
    if (!strcmp(call->name, "raw_io_getevents"))
        AWAIT(waiter.done || call_of(waiter.id) == SYS_io_getevents);
    stop_until_done();
    expect_result(call->on_timeout);
    CHECKF(waiter.took_ms >= SHORT_MS - 10, "%s took %d ms", call->name, (int)waiter.took_ms);
}

TEST_CASE(timeouts_end_under_constant_stops) {
    each_call(SHORT_MS, has_timeout, check_timeout);
}

static bool can_succeed(const struct blocking_call *call) {
    return call->release;
}

static void release_waiter(const struct blocking_call *call) {
    call->release();
    AWAIT(waiter.done);
    join_thread(waiter.thread);
    CHECKF(waiter.result >= 0, "%s gave %ld", call->name, waiter.result);
}

static void check_success(const struct blocking_call *call) {
    stop_blocked_waiter(3);
    release_waiter(call);
}

TEST_CASE(calls_succeed_after_stops) {
    each_call(LONG_MS, can_succeed, check_success);
}

static void check_interrupted(const struct blocking_call *call) {
    (void)call;
    stop_blocked_waiter(3);
    send_signal();
    expect_result(-EINTR);
    CHECK_CMP(waiter.handled, ==, 1);
}

TEST_CASE(a_signal_after_stops_interrupts) {
    install(handle, 0);
    each_call(LONG_MS, NULL, check_interrupted);
}

static void escape(int number) {
    handle(number);
    siglongjmp(waiter.escape, 1);
}

static void check_escape(const struct blocking_call *call) {
    (void)call;
    stop_blocked_waiter(2);
    send_signal();
    expect_result(0);
    CHECK_CMP(waiter.handled, ==, 1);
}

TEST_CASE(a_handler_jumps_out) {
    install(escape, 0);
    each_call(LONG_MS, NULL, check_escape);
}

static int earlier_stops;

static void check_signal_during_stop(const struct blocking_call *call) {
    (void)call;
    stop_blocked_waiter(earlier_stops);
    during_a_stop(send_signal);
    expect_result(-EINTR);
    CHECK_CMP(waiter.handled, ==, 1);
}

TEST_CASE(a_signal_during_a_stop_interrupts) {
    install(handle, 0);
    for (earlier_stops = 0; earlier_stops < 2; earlier_stops++)
        each_call(LONG_MS, NULL, check_signal_during_stop);
}

static void check_restart(const struct blocking_call *call) {
    if (!call->restarts) {
        check_signal_during_stop(call);
        return;
    }
    await_blocked();
    during_a_stop(send_signal);
    AWAIT(waiter.handled);
    await_blocked();
    release_waiter(call);
}

TEST_CASE(a_restarting_signal_during_a_stop) {
    install(handle, SA_RESTART);
    each_call(LONG_MS, NULL, check_restart);
}

static bool is_cancellation_point(const struct blocking_call *call) {
    return strncmp(call->name, "raw_", 4) != 0 && !strstr("semop semtimedop flock", call->name);
}

static void cancel(void) {
    CHECK(pthread_cancel(waiter.thread) == 0);
}

static void expect_cancelled(void) {
    AWAIT(waiter.cleaned_up);
    CHECK(join_thread(waiter.thread) == PTHREAD_CANCELED);
}

static void check_cancel(const struct blocking_call *call) {
    (void)call;
    stop_blocked_waiter(2);
    cancel();
    expect_cancelled();
}

TEST_CASE(cancelled_after_stops) {
    each_call(LONG_MS, is_cancellation_point, check_cancel);
}

static void check_cancel_during_stop(const struct blocking_call *call) {
    (void)call;
    await_blocked();
    during_a_stop(cancel);
    expect_cancelled();
}

TEST_CASE(cancelled_during_a_stop) {
    // The first cancellation loads the unwinder, which takes locks that a stopped thread may hold.
    start_waiter("pause", (long (*)(void))(void (*)(void))pause);
    cancel();
    expect_cancelled();
    each_call(LONG_MS, is_cancellation_point, check_cancel_during_stop);
}

static long look_without_waiting(void) {
    for (int i = 0; i < 20000; i++)
        if (poll(NULL, 0, 0) || ppoll(NULL, 0, &(struct timespec){0}, NULL) ||
            select(0, NULL, NULL, NULL, &(struct timeval){0}))
            return -errno;
    return 0;
}

static long nap_often(void) {
    const struct timespec nap = {0, 1000};
    for (int i = 0; i < 1000; i++)
        if (nanosleep(&nap, NULL) || syscall(SYS_clock_nanosleep, 0L, 0L, &nap, NULL))
            return -errno;
    return 0;
}

static long time_out_often(void) {
    int ends[2];
    char byte;
    const struct timeval tick = {0, 1};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick) == 0);
    for (int i = 0; i < 100; i++)
        if (recvfrom(ends[0], &byte, 1, 0, NULL, NULL) >= 0 || errno != EAGAIN)
            return -errno;
    return 0;
}

// Stops then fall on every part of the way into a call and out of it.
TEST_CASE(short_calls_in_a_loop) {
    start_waiter("looks", look_without_waiting);
    stop_until_done();
    expect_result(0);
    start_waiter("naps", nap_often);
    stop_until_done();
    expect_result(0);
    if (!is_finished_here("recvfrom"))
        return;
    start_waiter("timeouts", time_out_often);
    stop_until_done();
    expect_result(0);
}

// The rest of the thread's state.

static struct timespec left;

static long sleep_briefly(void) {
    return nanosleep(&(struct timespec){0, SHORT_MS * 1000000L}, &left) ? -errno : 0;
}

static long sleep_long(void) {
    return nanosleep(&(struct timespec){LONG_MS / 1000, 0}, &left) ? -errno : 0;
}

TEST_CASE(the_time_left_is_reported) {
    start_waiter("short sleep", sleep_briefly);
    stop_until_done();
    expect_result(0);
    CHECK(left.tv_sec == 0 && left.tv_nsec == 0);

    install(handle, 0);
    start_waiter("long sleep", sleep_long);
    stop_blocked_waiter(1);
    sleep_ms(SHORT_MS);
    check_interrupted(NULL);
    int64_t slept_ms = LONG_MS - (left.tv_sec * 1000 + left.tv_nsec / 1000000);
    CHECK_CMP(slept_ms, >=, SHORT_MS - 1);
    CHECK_CMP(slept_ms, <=, waiter.took_ms + 2);
}

static hidden_t held;

// libc has no reason to save this register, so it is only in the first stop's signal frame.
static long sleep_with_pointer(void) {
#ifdef __x86_64__
    register uintptr_t pointer __asm__("r15") = held ^ HIDDEN_MASK;
#else
    register uintptr_t pointer __asm__("x28") = held ^ HIDDEN_MASK;
#endif
    __asm__ volatile("" : "+r"(pointer));
    errno = EDOM;
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){LONG_MS / 1000, 0}, NULL);
    __asm__ volatile("" : "+r"(pointer));
    CHECK((pointer ^ HIDDEN_MASK) == held && errno == EDOM);
    return -error;
}

NOINLINE static void allocate_held(void) {
    held = hide(allocate(HELD_SIZE));
}

NOINLINE static void free_held(void) {
    free(reveal(held));
}

TEST_CASE(registers_are_seen_and_kept) {
    install(handle, 0);
    allocate_held();
    start_waiter("sleep", sleep_with_pointer);
    stop_blocked_waiter(2);
    free_held();
    check_still_dangling(held);
    check_interrupted(NULL);
}

static bool is_sleep_or_poll(const struct blocking_call *call) {
    return (!strcmp(call->name, "nanosleep") && is_finished_here("clock_nanosleep_until")) ||
           !strcmp(call->name, "poll");
}

TEST_CASE(a_sandbox_kills_for_restart_syscall) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}) ==
          0);
    each_call(SHORT_MS, is_sleep_or_poll, check_timeout);
}

// Job control.

static bool is_sleeping(pid_t process) {
    long call = call_of(process);
    return call == SYS_clock_nanosleep || call == SYS_ppoll;
}

// The sleep's time passes while the process is suspended, so it must not go to sleep again.
TEST_CASE(suspended_time_counts_towards_a_sleep) {
    enum { SLEEP_MS = 500 };
    int status;
    waiter.name = "sleep";
    pid_t child = fork();
    if (child == 0)
        _exit(usleep(SLEEP_MS * 1000) != 0);
    AWAIT(is_sleeping(child) || status_has(child, "State:\tZ"));
    CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
    if (!WIFSTOPPED(status))
        SKIP("the sleep was over too soon");
    sleep_ms(SLEEP_MS + 10);
    CHECK(kill(child, SIGCONT) == 0);
    for (; waitpid(child, &status, WNOHANG) == 0; sleep_ms(1))
        CHECK(!is_sleeping(child));
    CHECK_CMP(status, ==, 0);
}

static void sleep_through_stops(void) {
    install(handle, 0);
    start_waiter("sleep", sleep_long);
    for (int i = 0; i < 2; i++) {
        await_blocked();
        CHECK(raise(SIGSTOP) == 0);
        stop_blocked_waiter(2);
    }
    check_interrupted(NULL);
}

// The kernel then goes on with restart_syscall, whatever the program called.
TEST_CASE(stops_after_a_suspension) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        sleep_through_stops();
        _exit(0);
    }
    while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status))
        CHECK(kill(child, SIGCONT) == 0);
    CHECK_CMP(status, ==, 0);
}
