// No write of the product's may kill or stop the program, or block it for good.
#include "compat.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>

static void provoke_a_report(void) {
    uint64_t errors = counter("errors");
    void *block = allocate(100);
    free(opaque(block));
    free(opaque(block));
    CHECK_CMP(counter("errors"), ==, errors + 1);
}

// Whoever runs the tests may have these signals ignored.
static void restore_default_actions(void) {
    static const int signals[] = {SIGPIPE, SIGXFSZ, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        CHECK(signal(signals[i], SIG_DFL) != SIG_ERR);
}

static void report_to(int fd) {
    int saved = dup(STDERR_FILENO), flags = fcntl(fd, F_GETFL);
    CHECK(dup2(fd, STDERR_FILENO) == STDERR_FILENO);
    provoke_a_report();
    CHECK(dup2(saved, STDERR_FILENO) == STDERR_FILENO && close(saved) == 0);
    CHECK_CMP(fcntl(fd, F_GETFL), ==, flags);
}

static void report_to_closed_pipe(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    report_to(ends[1]);
}

static void report_past_size_limit(void) {
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0);
    int fd = memfd_create("errors", 0);
    set_limit(RLIMIT_FSIZE, 10);
    report_to(fd);
    report_to(fd);
    set_limit(RLIMIT_FSIZE, before.rlim_cur);
}

static void fill(int fd) {
    static const char filler[4096];
    int flags = fcntl(fd, F_GETFL);
    CHECK(fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0);
    while (write(fd, filler, sizeof filler) > 0)
        continue;
    CHECK(errno == EAGAIN && fcntl(fd, F_SETFL, flags) == 0);
}

int main(int argc, char **argv) {
    restore_default_actions();
    return test_main(argc, argv);
}

TEST_CASE(size_limit) {
    report_past_size_limit();
}

TEST_CASE(closed_pipe) {
    report_to_closed_pipe();
}

TEST_CASE(closed_socket) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && close(ends[0]) == 0);
    report_to(ends[1]);
}

TEST_CASE(full_pipe) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    fill(ends[1]);
    report_to(ends[1]);
}

TEST_CASE(full_socket) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    fill(ends[1]);
    report_to(ends[1]);
}

static void report_from_the_background(void) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0)
        SKIP("no pseudo-terminals");
    CHECK(setsid() > 0 && grantpt(master) == 0 && unlockpt(master) == 0);
    int terminal = open(ptsname(master), O_RDWR), status;
    struct termios settings;
    CHECK(tcgetattr(terminal, &settings) == 0 && tcgetpgrp(terminal) == getpid());
    settings.c_lflag |= TOSTOP;
    CHECK(tcsetattr(terminal, TCSANOW, &settings) == 0);
    pid_t job = fork();
    if (job == 0) {
        CHECK(setpgid(0, 0) == 0);
        report_to(terminal);
        _exit(0);
    }
    CHECK(waitpid(job, &status, WUNTRACED) == job);
    if (WIFSTOPPED(status))
        kill(job, SIGKILL);
    CHECKF(status == 0, "the job stopped or failed: status %#x", status);
    _exit(0); // Closing the terminal first would hang this process up.
}

TEST_CASE(terminal_that_stops_background_jobs) {
    in_child(report_from_the_background);
}

static volatile sig_atomic_t deliveries;

static void count_delivery(int number) {
    (void)number;
    deliveries++;
}

static int leave_alone(int number) {
    (void)number;
    return 0;
}

static int send_to_process(int number) {
    return kill(getpid(), number);
}

// The program gets the signals that it sent itself while they were blocked, and no others.
static void check_deliveries(int (*send)(int), int expected) {
    static const struct {
        int number;
        void (*report)(void);
    } causes[] = {{SIGPIPE, report_to_closed_pipe}, {SIGXFSZ, report_past_size_limit}};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        sigset_t blocked;
        CHECK(sigemptyset(&blocked) == 0 && sigaddset(&blocked, causes[i].number) == 0);
        CHECK(signal(causes[i].number, count_delivery) != SIG_ERR);
        CHECK(sigprocmask(SIG_BLOCK, &blocked, NULL) == 0 && send(causes[i].number) == 0);
        deliveries = 0;
        causes[i].report();
        CHECK_CMP(deliveries, ==, 0);
        CHECK(sigprocmask(SIG_UNBLOCK, &blocked, NULL) == 0);
        CHECK_CMP(deliveries, ==, expected);
    }
}

TEST_CASE(no_signal_is_left_pending) {
    check_deliveries(leave_alone, 0);
}

TEST_CASE(signal_for_the_thread_stays_pending) {
    check_deliveries(raise, 1);
}

TEST_CASE(signal_for_the_process_stays_pending) {
    check_deliveries(send_to_process, 1);
}

// The rest run with log=output-%p or stats=output-%p. A child reports a bug and exits, which
// between them write to either file.

static void check_file(void (*prepare)(const char *path)) {
    char path[32];
    pid_t child = fork();
    snprintf(path, sizeof path, "output-%d", child ? child : getpid());
    if (child == 0) {
        prepare(path);
        provoke_a_report();
        exit(0);
    }
    CHECK(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    unlink(path);
    join_child(child);
    _exit(0); // Leaves no statistics of its own behind.
}

// The limit would apply to standard error too.
static void forbid_growth(const char *path) {
    (void)path;
    CHECK(dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) == STDERR_FILENO);
    set_limit(RLIMIT_FSIZE, 0);
}

static void make_fifo(const char *path) {
    CHECK(mkfifo(path, 0600) == 0);
}

static void make_full_fifo(const char *path) {
    make_fifo(path);
    fill(open(path, O_RDWR));
}

TEST_CASE(file_at_size_limit) {
    check_file(forbid_growth);
}

TEST_CASE(fifo_without_a_reader) {
    check_file(make_fifo);
}

TEST_CASE(fifo_that_is_full) {
    check_file(make_full_fifo);
}
