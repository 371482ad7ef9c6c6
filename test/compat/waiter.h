// A thread that makes one blocking call, and ways to stop the world around it. The case's argument
// says whether that thread has a signal stack.
#pragma once

#include "compat.h"

#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>

enum { SHORT_MS = 40, LONG_MS = 1000 * 1000, PATIENCE_MS = 20000 };

// Polls more often than CHECK_EVENTUALLY, since it is used hundreds of times.
#define AWAIT(condition)                                                                           \
    for (int tries_ = 0; !(condition); sleep_ms(1))                                                \
    CHECKF(++tries_ < PATIENCE_MS, "%s: never came true: %s", waiter.name, #condition)

// The thread that makes the call.
extern struct waiter {
    const char *name;
    long (*call)(void);
    pthread_t thread;
    atomic_int id, handled;
    atomic_bool done, cleaned_up;
    long result;
    int64_t took_ms;
    stack_t signal_stack;
    sigjmp_buf escape;
} waiter;

// The call returns -errno on failure. SIGUSR2 is blocked in every thread.
void start_waiter(const char *name, long (*call)(void));
void await_blocked(void);
// Joins the thread.
void expect_result(long expected);

void stop_world(void);
// The first stop finds the program's own call, and the others the one that replaces it.
void stop_blocked_waiter(int times);
void stop_until_done(void);
// Only for strict mode.
void during_a_stop(void (*action)(void));

// These are about SIGUSR1. `handle` counts it, and takes far more room than the signal stack has.
void install(void (*handler)(int), int flags);
void handle(int number);
void send_signal(void);

// Whether a stop is hidden from this one of the blocking calls on this processor.
bool is_finished_here(const char *name);

bool status_has(int thread, const char *text);
// -1 unless the thread is blocked in a call.
long call_of(pid_t process);
