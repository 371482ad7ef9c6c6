/* Finds out whether an inherited seccomp filter, which cannot be read, kills for a system call. A
 * child process makes the call in our place, once for the process and all that it forks. For the
 * leader of a sweep. */
#pragma once

#include <stdbool.h>

enum probe_call { PROBE_MINCORE, PROBE_USERFAULTFD, PROBE_COUNT };

/* True if the call is safe to make, though it may still fail. */
bool probe_is_safe(enum probe_call call);

/* The same for any thread, without trying. The leader does that later, in the second function. */
bool probe_is_known_safe(enum probe_call call);
void probe_try_wished(void);
