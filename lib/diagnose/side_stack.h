/* Runs diagnostic code beside the program, on one of its threads: on a roomy stack that sweeps
 * leave out, with its signals blocked, and keeping errno. */
#pragma once

#include "platform/range.h"

/* Whether this thread is there now. */
extern HIDDEN _Thread_local bool side_stack_is_in_use;

/* Signals that this thread does not block there. */
extern HIDDEN _Thread_local uint64_t side_stack_open_signals;

/* For start-up. */
void side_stack_create(void);

/* Returns false if the function could not be run: the thread is there already, there is no stack
 * for it, or a sandbox is in the way. */
bool side_stack_run(void (*function)(void *), void *argument);

/* Around a fork, so that the child inherits no lock of the loader's or the unwinder's. */
void side_stack_close(void);
void side_stack_open(void);
void side_stack_forget(void);
