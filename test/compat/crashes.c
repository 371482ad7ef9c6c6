// A process dies as it would without the handlers that report crashes. A tracer compares the signal
// that ends it, and the registers that a core file would hold, with those of the first signal.
#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filter.h"
#include "support.h"

struct moment {
    siginfo_t info;
    struct user_regs_struct registers;
};

static struct moment moment_of(pid_t child) {
    struct moment moment = {0};
    struct iovec registers = {&moment.registers, sizeof moment.registers};
    CHECK(ptrace(PTRACE_GETSIGINFO, child, NULL, &moment.info) == 0);
    CHECK(ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &registers) == 0);
#ifdef __x86_64__
    moment.registers.orig_rax = 0; // the kernel's note of the last system call
#endif
    return moment;
}

// Returns whether the last signal has the same code and address as the first.
static bool dies_with_same_code(void (*crash)(void), int number) {
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            _exit(TEST_SKIPPED);
        crash();
        _exit(0);
    }
    struct moment first = {0}, last = {0};
    int status;
    for (int signals = 0; waitpid(child, &status, 0) == child && WIFSTOPPED(status); signals++) {
        CHECK_CMP(signals, <, 1000);
        last = moment_of(child);
        first = signals ? first : last;
        ptrace(PTRACE_CONT, child, NULL, WSTOPSIG(status));
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) == TEST_SKIPPED)
        SKIP("ptrace is not available");
    CHECK(WIFSIGNALED(status));
    CHECK_CMP(WTERMSIG(status), ==, number);
    CHECK(memcmp(&first.registers, &last.registers, sizeof last.registers) == 0);
    // The address shares its place with the sender's ids.
    return first.info.si_code == last.info.si_code && first.info.si_addr == last.info.si_addr;
}

#define CHECK_DIES(crash, number) CHECK(dies_with_same_code(crash, number))

static void read_null(void) {
    (void)*(volatile char *)opaque(NULL);
}

static void call_null(void) {
    ((void (*)(void))opaque(NULL))();
}

static void read_invalid_address(void) {
    (void)*(volatile char *)opaque((void *)0x00dead0000000000);
}

static void read_freed_block(void) {
    volatile char *block = opaque(malloc(64 * MIB));
    free(opaque(block));
    (void)block[MIB];
}

static void read_past_a_file(void) {
    (void)*(volatile char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
}

TEST_CASE(faults) {
    CHECK_DIES(read_null, SIGSEGV);
    CHECK_DIES(call_null, SIGSEGV);
    CHECK_DIES(read_invalid_address, SIGSEGV);
    CHECK_DIES(read_freed_block, SIGSEGV);
    CHECK_DIES(read_past_a_file, SIGBUS);
}

static int chosen;

static void send_by_kill(void) {
    kill(getpid(), chosen);
}

static void send_by_raise(void) {
    (void)raise(chosen);
}

static void send_into_a_wait(void) {
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    sigqueue(getpid(), chosen, (union sigval){0});
    sigemptyset(&set);
    sigsuspend(&set);
}

static void call_abort(void) {
    abort();
}

TEST_CASE(sent_signals) {
    const int numbers[] = {SIGSEGV, SIGBUS, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        chosen = numbers[i];
        CHECK_DIES(send_by_kill, chosen);
        CHECK_DIES(send_by_raise, chosen);
    }
    CHECK_DIES(call_abort, SIGABRT);
}

// A handler cannot keep the kernel from putting in the wait's result, so registers are left out.
TEST_CASE(a_signal_that_only_a_wait_lets_in) {
    chosen = SIGBUS;
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        send_into_a_wait();
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS);
}

static void crash_blocked(void) {
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    read_freed_block();
}

static void crash_ignored(void) {
    (void)signal(SIGSEGV, SIG_IGN);
    read_freed_block();
}

static void do_nothing(int number) {
    (void)number;
}

static void crash_after_reset(void) {
    sysv_signal(SIGSEGV, do_nothing);
    read_freed_block();
}

TEST_CASE(other_dispositions) {
    CHECK_DIES(crash_blocked, SIGSEGV);
    CHECK_DIES(crash_ignored, SIGSEGV);
    CHECK_DIES(crash_after_reset, SIGSEGV);
}

static void overflow(void) {
    setrlimit(RLIMIT_STACK, &(struct rlimit){MIB, MIB});
    for (;;)
        *(volatile char *)opaque(__builtin_alloca(256)) = 1;
}

static void overflow_with_a_signal_stack(void) {
    static char room[32 * KIB];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    overflow();
}

// Where no handler can run, the kernel changes the code to SI_KERNEL.
TEST_CASE(stack_overflow) {
    CHECK_DIES(overflow_with_a_signal_stack, SIGSEGV);
    CHECK(dies_with_same_code(overflow, SIGSEGV) || product_active());
}

static void crash_with_a_call_forbidden(void) {
    filter_forbid(BY_PRCTL, chosen, SECCOMP_RET_KILL_PROCESS);
    read_freed_block();
}

TEST_CASE(under_seccomp) {
    const int calls[] = {SYS_rt_sigaction, SYS_rt_sigreturn,  SYS_rt_sigprocmask, SYS_sigaltstack,
                         SYS_getpid,       SYS_gettid,        SYS_tgkill,         SYS_timer_create,
                         SYS_timer_delete, SYS_timer_settime, SYS_openat,         SYS_write};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        chosen = calls[i];
        CHECK_DIES(crash_with_a_call_forbidden, SIGSEGV);
    }
}

TEST_CASE(a_vfork_child_dies_alone) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        read_null(); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    free(opaque(malloc(1)));
    CHECK_DIES(read_freed_block, SIGSEGV);
}
