// The actions of fatal signals look and work as they do without the handlers that report crashes.
#include <errno.h>
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

sighandler_t bsd_signal(int number, sighandler_t handler);

static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT};
#define EACH_FATAL(number) for (int i_ = 0, number; i_ < 3 && (number = fatal[i_]); i_++)

// Nothing stands in for this one's action, so it shows what is right.
#define WITNESS SIGUSR1

struct raw_action {
    sighandler_t handler;
    unsigned long flags, restorer, mask;
};

static volatile sig_atomic_t calls;

static void count(int number) {
    (void)number;
    calls++;
}

static void count_twice(int number) {
    (void)number;
    calls += 2;
}

static void check_like_witness(int number) {
    struct sigaction ours, right;
    CHECK(sigaction(number, NULL, &ours) == 0 && sigaction(WITNESS, NULL, &right) == 0);
    CHECK(ours.sa_handler == right.sa_handler);
    CHECK_CMP(ours.sa_flags, ==, right.sa_flags);
    CHECK_CMP(sigismember(&ours.sa_mask, number), ==, sigismember(&right.sa_mask, WITNESS));
    CHECK_CMP(sigismember(&ours.sa_mask, SIGHUP), ==, sigismember(&right.sa_mask, SIGHUP));
    struct raw_action raw, raw_right;
    CHECK(syscall(SYS_rt_sigaction, number, NULL, &raw, 8) == 0);
    CHECK(syscall(SYS_rt_sigaction, WITNESS, NULL, &raw_right, 8) == 0);
    CHECK(raw.handler == raw_right.handler && raw.flags == raw_right.flags);
#ifdef __x86_64__ // elsewhere, glibc leaves junk there
    CHECK(raw.restorer == raw_right.restorer && ours.sa_restorer == right.sa_restorer);
#endif
}

TEST_CASE(at_first) {
    EACH_FATAL(number) {
        check_like_witness(number);
    }
}

TEST_CASE(each_way_to_set_one) {
    sighandler_t (*const setters[])(int, sighandler_t) = {signal, bsd_signal, sysv_signal, sigset};
    const sighandler_t handlers[] = {count, SIG_IGN, count_twice, SIG_DFL};
    EACH_FATAL(number) {
        for (size_t i = 0; i < COUNT_OF(setters) * COUNT_OF(handlers); i++) {
            sighandler_t handler = handlers[i % COUNT_OF(handlers)];
            __typeof__(*setters) set = setters[i / COUNT_OF(handlers)];
            CHECK(set(number, handler) == set(WITNESS, handler));
            check_like_witness(number);
        }
    }
}

// There are more combinations here than the product has handlers for.
TEST_CASE(flags_and_masks) {
    const unsigned flags[] = {SA_SIGINFO, SA_ONSTACK, SA_RESETHAND, SA_NODEFER, SA_RESTART};
    for (unsigned choice = 0; choice < 4u << COUNT_OF(flags); choice++) {
        const sighandler_t handlers[] = {SIG_DFL, count, count_twice, (sighandler_t)(void *)getpid};
        struct sigaction action = {.sa_handler = handlers[choice >> COUNT_OF(flags)]}, old, right;
        for (size_t i = 0; i < COUNT_OF(flags); i++)
            action.sa_flags |= (int)(choice >> i & 1 ? flags[i] : 0);
        sigaddset(&action.sa_mask, choice % 3 ? SIGHUP : SIGINT);
        CHECK(sigaction(SIGSEGV, &action, &old) == 0 && sigaction(WITNESS, &action, &right) == 0);
        CHECK(old.sa_handler == right.sa_handler && old.sa_flags == right.sa_flags);
        check_like_witness(SIGSEGV);
        if (action.sa_handler != SIG_DFL)
            CHECK(raise(SIGSEGV) == 0 && raise(WITNESS) == 0);
        check_like_witness(SIGSEGV);
    }
}

TEST_CASE(reset_after_one_signal) {
    EACH_FATAL(number) {
        CHECK(sysv_signal(number, count) == SIG_DFL && sysv_signal(WITNESS, count) == SIG_DFL);
        calls = 0;
        CHECK(raise(number) == 0 && raise(WITNESS) == 0 && calls == 2);
        check_like_witness(number);
    }
}

TEST_CASE(a_bad_call_changes_nothing) {
    CHECK(syscall(SYS_rt_sigaction, SIGSEGV, 8, NULL, 8) == -1 && errno == EFAULT);
    CHECK(signal(SIGSEGV, SIG_ERR) == SIG_ERR && errno == EINVAL);
    check_like_witness(SIGSEGV);
}

TEST_CASE(a_vfork_child_has_its_own) {
    CHECK(signal(SIGSEGV, count) == SIG_DFL && signal(WITNESS, count) == SIG_DFL);
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Vfork)
        _exit(signal(SIGSEGV, count_twice) != count || signal(SIGBUS, count) != SIG_DFL);
    }
    join_child(child);
    check_like_witness(SIGSEGV);
    CHECK(raise(SIGSEGV) == 0 && calls == 1);
    CHECK(signal(SIGBUS, SIG_DFL) == SIG_DFL);
}

TEST_CASE(ignoring_outlives_exec) {
    CHECK(signal(SIGSEGV, SIG_IGN) == SIG_DFL);
    execl("/bin/sh", "sh", "-c", "kill -SEGV $$", NULL);
    CHECK(false);
}

static sigjmp_buf safety;
static void *frames[2][3];

static void note_frames(int number) {
    backtrace(frames[number == WITNESS], COUNT_OF(frames[0]));
}

TEST_CASE(a_handler_sees_no_other_frame) {
    CHECK(signal(SIGSEGV, note_frames) == SIG_DFL && signal(WITNESS, note_frames) == SIG_DFL);
    CHECK(raise(SIGSEGV) == 0 && raise(WITNESS) == 0);
    CHECK(frames[0][2] && memcmp(frames[0], frames[1], sizeof frames[0]) == 0);
}

static char *page;

static void recover(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    CHECK(errno == EDOM);
    if (info->si_addr != page)
        siglongjmp(safety, 1);
    calls++;
    mprotect(page, page_size(), PROT_READ | PROT_WRITE);
}

TEST_CASE(a_handler_recovers) {
    page = mmap(NULL, page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    errno = EDOM;
    *(volatile char *)opaque(page) = 1;
    if (!sigsetjmp(safety, 1))
        CHECK(*(volatile char *)opaque(NULL) && false);
    CHECK(calls == 1 && *page == 1);
}
