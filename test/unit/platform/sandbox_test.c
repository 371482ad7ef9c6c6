/* The seccomp interpreter, checked against the kernel's, and the record of installed filters. */
#include "platform/sandbox.h"

#include "fixture.h"
#include "platform/bpf.h"
#include "platform/cpu.h"
#include "platform/sys.h"

#include <criterion/criterion.h>
#include <sys/prctl.h>

#define STEP(code, k) ((struct sock_filter){(uint16_t)(code), 0, 0, (uint32_t)(k)})
#define LOAD_FIELD(field) STEP(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, field))
#define PICK(array) ((array)[fixture_random() % COUNT_OF(array)])

enum { MAX_STEPS = 48 };

TestSuite(sandbox, .init = sandbox_init);

struct filter {
    struct sock_filter code[MAX_STEPS];
    unsigned short length;
};

static void add(struct filter *filter, struct sock_filter step) {
    filter->code[filter->length++] = step;
}

/* A filter that allows every call but one; the steps added next decide on that one. */
static struct filter filter_for(long number) {
    struct filter filter = {0};
    add(&filter, LOAD_FIELD(nr));
    add(&filter, (struct sock_filter){BPF_JMP | BPF_JEQ, 1, 0, (uint32_t)number});
    add(&filter, STEP(BPF_RET, SECCOMP_RET_ALLOW));
    return filter;
}

static struct sandbox_change add_refusal(long number, uint32_t action) {
    struct filter filter = filter_for(number);
    add(&filter, STEP(BPF_RET, action));
    return sandbox_add(&(struct sock_fprog){filter.length, filter.code}, false);
}

/* Jumps skip at most two steps. There is no division by X, which could kill the test. */
static struct sock_filter random_step(void) {
    static const int operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR,
                                     BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH};
    static const int tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const int sources[] = {BPF_K, BPF_X};
    uint32_t small = fixture_random() % 32;
    const struct sock_filter steps[] = {
        STEP(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args) + small % 12 * sizeof small),
        LOAD_FIELD(arch),
        STEP(BPF_LD | BPF_LEN, 0),
        STEP(BPF_LDX | BPF_IMM, small),
        STEP(BPF_LD | BPF_MEM, small % 2),
        STEP(BPF_LDX | BPF_MEM, small % 2),
        STEP(small & 2 ? BPF_ST : BPF_STX, small % 2),
        STEP(BPF_MISC | (small & 1 ? BPF_TAX : BPF_TXA), 0),
        STEP(BPF_ALU | BPF_NEG, 0),
        STEP(BPF_ALU | BPF_DIV, small + 1),
        STEP(BPF_ALU | PICK(operations), small),
        STEP(BPF_ALU | PICK(operations) | BPF_X, 0),
        STEP(BPF_JMP | BPF_JA, small % 3),
        {(uint16_t)(BPF_JMP | PICK(tests) | PICK(sources)), small % 3, small / 3 % 3, small},
    };
    return PICK(steps);
}

/* Fails getppid with an error number that depends on all that it has computed. */
static struct filter random_filter(void) {
    struct filter filter = filter_for(SYS_getppid);
    add(&filter, STEP(BPF_ST, 0));
    add(&filter, STEP(BPF_STX, 1));
    for (int i = 0; i < 30; i++)
        add(&filter, random_step());
    add(&filter, STEP(BPF_ALU | BPF_ADD, 0));
    add(&filter, STEP(BPF_ALU | BPF_ADD | BPF_X, 0));
    add(&filter, STEP(BPF_ALU | BPF_MUL, 2654435761U));
    add(&filter, STEP(BPF_ALU | BPF_RSH, 21));
    add(&filter, STEP(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO));
    add(&filter, STEP(BPF_RET | BPF_A, 0));
    return filter;
}

/* Of several filters that fail a call, the kernel takes the error number of the newest. */
Test(sandbox, interpreter_agrees_with_the_kernel) {
    cr_assert_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    for (int round = 0; round < 200; round++) {
        struct filter filter = random_filter();
        struct sock_fprog program = {filter.length, filter.code};
        cr_assert_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0, "filter %d", round);
        for (int i = 0; i < 10; i++) {
            long a[6];
            for (size_t j = 0; j < COUNT_OF(a); j++)
                a[j] = (long)(i % 2 ? fixture_random() : fixture_random() % 32);
            struct seccomp_data call = {.nr = SYS_getppid, .arch = cpu_audit_arch()};
            memcpy(call.args, a, sizeof a);
            long error = -cpu_syscall(SYS_getppid, a[0], a[1], a[2], a[3], a[4], a[5]);
            cr_assert_eq(bpf_run(filter.code, filter.length, &call), SECCOMP_RET_ERRNO | error,
                         "filter %d", round);
        }
    }
}

Test(sandbox, malformed_filters_kill) {
    const struct sock_filter first_steps[] = {STEP(BPF_JMP | BPF_JA, UINT32_MAX),
                                              STEP(BPF_JMP | BPF_JA, 1),
                                              STEP(BPF_ALU | BPF_DIV | BPF_X, 1)};
    for (size_t i = 0; i < COUNT_OF(first_steps); i++) {
        const struct sock_filter code[] = {first_steps[i], STEP(BPF_RET, SECCOMP_RET_ALLOW)};
        cr_expect_eq(bpf_run(code, 2, &(struct seccomp_data){0}), SECCOMP_RET_KILL);
    }
}

Test(sandbox, calls_obey_every_filter_until_it_is_retracted) {
    add_refusal(SYS_gettid, SECCOMP_RET_TRAP);
    add_refusal(SYS_getuid, SECCOMP_RET_LOG);
    struct sandbox_change handle = add_refusal(SYS_getpid, SECCOMP_RET_KILL_PROCESS);
    cr_assert(SYS(getpid) == -EPERM && SYS(gettid) == -EPERM && SYS(getuid) >= 0);
    sandbox_retract(handle);
    cr_assert(SYS(getpid) > 0 && SYS(gettid) == -EPERM);
}

Test(sandbox, strict_mode_allows_write_but_not_futex) {
    sandbox_add(NULL, false);
    cr_assert(sandbox_permits(SYS_write, (const long[6]){0}));
    cr_assert_not(sandbox_permits(SYS_futex, (const long[6]){0}));
}

Test(sandbox, copies_of_one_filter_take_no_room_but_too_many_filters_forbid_most_calls) {
    for (int i = 0; i < 1000; i++)
        add_refusal(SYS_gettid, SECCOMP_RET_ERRNO);
    cr_assert_gt(SYS(getpid), 0);
    for (uint32_t i = 0; i < 1000; i++)
        add_refusal(SYS_gettid, SECCOMP_RET_ERRNO | i);
    cr_assert_eq(SYS(getpid), -EPERM);
}
