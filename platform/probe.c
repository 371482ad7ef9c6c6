#include "platform/probe.h"

#include "platform/child.h"
#include "platform/cpu.h"
#include "platform/sandbox.h"
#include "platform/sys.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum verdict { UNTRIED, WISHED, SAFE, DEADLY };
static _Atomic enum verdict verdicts[PROBE_COUNT];

struct trial {
    enum probe_call call;
    bool shares_memory;
    struct rlimit core;
};

/* The kernel takes a limit of 1 byte to mean no core dump, not even to a pipe. */
static int try_call(void *argument) {
    const struct trial *trial = argument;
    long quiet = trial->shares_memory ? SYS(prlimit64, 0, RLIMIT_CORE, &trial->core, NULL)
                                      : SYS(prctl, PR_SET_DUMPABLE, 0);
    if (quiet < 0)
        return 1;
    if (trial->call == PROBE_MINCORE)
        SYS(mincore, 0, 0, NULL);
    else
        SYS(userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    return 0;
}

/* Before Linux 5.16, a fatal signal that dumps core kills all who share the memory. */
static bool dies_alone(void) {
    return sys_is_at_least(5, 16);
}

/* The child has no exit signal, so the program neither hears of it nor waits for it. */
static enum verdict try_in_child(enum probe_call call) {
    struct trial trial = {.call = call};
    trial.shares_memory = SYS(prlimit64, 0, RLIMIT_CORE, NULL, &trial.core) == 0 &&
                          trial.core.rlim_max > 0 && dies_alone();
    trial.core.rlim_cur = 1;
    _Alignas(16) char stack[8 * KIB];
    struct cpu_clone request = {.flags = trial.shares_memory ? CLONE_VM | CLONE_VFORK : 0,
                                .top = stack + sizeof stack,
                                .function = try_call,
                                .argument = &trial};
    if (!sandbox_permits(SYS_clone, (const long[6]){request.flags}) ||
        !sandbox_permits(SYS_wait4, (const long[6]){1, 0, __WALL}) ||
        !sandbox_permits(SYS_exit, (const long[6]){0}) || !child_would_be_ordinary())
        return UNTRIED;
    int status = 0;
    long child = cpu_clone(&request);
    if (child < 0 || SYS(wait4, child, &status, __WALL, NULL) != child)
        return UNTRIED;
    return status == 0 ? SAFE : DEADLY;
}

bool probe_is_known_safe(enum probe_call call) {
    if (!sandbox_inherited())
        return true;
    enum verdict verdict = verdicts[call];
    if (verdict == UNTRIED)
        atomic_compare_exchange_strong(&verdicts[call], &verdict, WISHED);
    return verdict == SAFE;
}

bool probe_is_safe(enum probe_call call) {
    if (sandbox_inherited() && verdicts[call] < SAFE && !sys_is_emulated())
        verdicts[call] = try_in_child(call);
    return !sandbox_inherited() || verdicts[call] == SAFE;
}

void probe_try_wished(void) {
    for (enum probe_call call = 0; call < PROBE_COUNT; call++)
        if (verdicts[call] == WISHED)
            probe_is_safe(call);
}
