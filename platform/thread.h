/* Threads that glibc does not know of.
 *
 * Starting one takes no lock and allocates nothing, so free may do it. It does not switch glibc and
 * libstdc++ to their slower multi-threaded paths, and does not keep the process alive after the
 * program's last pthread_exit. In return, the thread has no thread-local data (errno included), may
 * call nothing in another library, and is left out when glibc changes credentials. */
#pragma once

#include "platform/range.h"

#include <stdatomic.h>

struct thread {
    void (*main)(void *);
    void *argument;
    bool own_descriptors;  /* start with an empty table, not the creator's */
    long descriptor_error; /* -errno if that failed: then open nothing, and exit soon */
    bool copies_table;
    atomic_uint running; /* the kernel clears it when the thread has left its stack */
    atomic_int id;       /* 0 if not started, or joined */
};

/* Starts thread->main in `memory`, which becomes its stack. The caller has blocked all signals,
 * and the thread keeps them blocked. Returns 0 or -errno. */
long thread_start(struct thread *thread, struct range memory);

/* Waits until the kernel no longer counts the thread as part of the process. Any number of threads
 * may wait; it returns at once for a thread that was never started. */
void thread_join(struct thread *thread);
