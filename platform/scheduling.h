/* Makes a worker run as the process does, and not as the thread that happened to start it, which
 * may be pinned, real-time or idle. For the program's threads. */
#pragma once

#include <stdbool.h>

/* For start-up: notes the process's policy, priority and CPUs. */
void scheduling_init(void);

/* The number of those CPUs. */
unsigned scheduling_cpu_count(void);

/* Whether the calling thread gets less of a busy CPU than the process's other threads would. */
bool scheduling_is_demoted(void);

/* For the thread that has just started this one. Returns false if the new thread stays demoted,
 * since raising a priority takes privileges. */
bool scheduling_reset(int thread);
