/* The one way into the kernel. It has a file to itself so that tests can wrap it at link time. */
#include "platform/cpu.h"
#include "platform/sandbox.h"
#include "platform/sys.h"

long sys_call(long number, long a, long b, long c, long d, long e, long f) {
    int error = sandbox_judge(number, (const long[6]){a, b, c, d, e, f});
    if (error == SANDBOX_FORBIDS)
        return -EPERM;
    long result = cpu_syscall(number, a, b, c, d, e, f);
    /* A filter may choose any error, and some would be taken for an answer. */
    return error && result == -error ? -EPERM : result;
}
