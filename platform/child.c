#include "platform/child.h"

#include "platform/cpu.h"
#include "platform/file.h"
#include "platform/sandbox.h"
#include "platform/sys.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Sharing the memory copies no page table, and write-protects nothing. A debugger would take a
 * child without an exit signal for a thread. */
#define FLAGS (CLONE_VM | CLONE_UNTRACED)
#define STACK_SIZE (16 * KIB)

struct job {
    const struct child_request *request;
    long result;
    _Alignas(16) char stacks[2][STACK_SIZE];
};

bool child_would_be_ordinary(void) {
    char ours[32] = "", childs[32] = "";
    SYS(readlinkat, AT_FDCWD, "/proc/thread-self/ns/pid", ours, sizeof ours - 1);
    SYS(readlinkat, AT_FDCWD, "/proc/thread-self/ns/pid_for_children", childs, sizeof childs - 1);
    return strcmp(ours, childs) == 0;
}

static long start(struct job *job, size_t stack, int signal, int (*function)(void *)) {
    return cpu_clone(&(struct cpu_clone){.flags = FLAGS | signal,
                                         .top = job->stacks[stack] + STACK_SIZE,
                                         .function = function,
                                         .argument = job});
}

static void reap(long child) {
    while (SYS(wait4, child, NULL, __WALL, NULL) == -EINTR)
        continue;
}

static int become_program(void *argument) {
    const struct child_request *request = ((const struct job *)argument)->request;
    file_close(STDIN_FILENO);
    SYS(execve, request->arguments[0], request->arguments, request->environment);
    return 1;
}

/* Reads until the end, and drops what does not fit. The kernel counts `left` down. */
static long read_output(char *output, size_t capacity, uint64_t patience) {
    struct timespec left = {(time_t)(patience / SECOND), (long)(patience % SECOND)};
    for (size_t size = 0;;) {
        char excess[512];
        if (SYS(ppoll, &((struct pollfd){STDIN_FILENO, POLLIN, 0}), 1, &left, NULL, 0) <= 0)
            return -ETIMEDOUT;
        bool fits = size < capacity;
        long count = SYS(read, STDIN_FILENO, fits ? output + size : excess,
                         fits ? capacity - size : sizeof excess);
        if (count <= 0)
            return (long)size;
        size += fits ? (size_t)count : 0;
        if (!left.tv_sec && !left.tv_nsec)
            return -ETIMEDOUT;
    }
}

/* execve gives a process SIGCHLD for its exit signal, so this one stands in between. */
static int supervise(void *argument) {
    struct job *job = argument;
    const struct child_request *request = job->request;
    /* The kernel takes a limit of 1 byte to mean no core dump, not even to a pipe. */
    SYS(prlimit64, 0, RLIMIT_CORE, &((struct rlimit){1, 1}), NULL);
    if (file_close_all() < 0)
        return 1;
    int ends[2]; /* standard input and output, now that those are free */
    long program = SYS(pipe2, ends, 0) < 0 ? -1 : start(job, 1, SIGCHLD, become_program);
    if (program < 0)
        return 1;
    file_close(STDOUT_FILENO);
    job->result = read_output(request->output, request->capacity, request->patience);
    if (job->result < 0)
        SYS(kill, program, SIGKILL);
    /* One that is stuck in the kernel is left behind. */
    if (job->result >= 0 || read_output(NULL, 0, SECOND) == 0)
        reap(program);
    return 0;
}

long child_run(const struct child_request *request) {
    uint64_t signals;
    if (sandbox_has_filters() || sys_is_emulated() || !child_would_be_ordinary() ||
        !sys_block_signals(&signals))
        return -EPERM;
    struct job job;
    job.request = request;
    job.result = -ECHILD;
    long supervisor = start(&job, 0, 0, supervise);
    sys_restore_signals(signals);
    if (supervisor < 0)
        return supervisor;
    reap(supervisor);
    return job.result;
}
