/* Runs another program without the process's own code noticing: it gets no SIGCHLD, its waits see
 * no child, and its table of descriptors is not touched. For any of the program's threads, signal
 * handlers included. It takes some 40 KiB of stack. */
#pragma once

#include "platform/range.h"

/* Whether a child would be in our PID namespace. The first in a new one would take that with it
 * when it exits. */
bool child_would_be_ordinary(void);

struct child_request {
    char *const *arguments, *const *environment; /* the first argument is the file */
    char *output;
    size_t capacity;
    uint64_t patience; /* in nanoseconds; it is killed after that */
};

/* Returns how much the program wrote to its standard output, which is its only descriptor, or
 * -ETIMEDOUT, or another -errno if it could not be started. Nothing is started by a process that
 * has installed a seccomp filter. */
long child_run(const struct child_request *request);
