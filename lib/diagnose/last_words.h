/* Runs code for a thread that has crashed, and so may hold any lock, have little stack left, and
 * have damaged any memory. A step that faults or takes too long is abandoned. For signal handlers
 * too; none of it changes errno. */
#pragma once

#include "platform/range.h"

/* Calls the function on a stack of its own, with other signals blocked, for one thread at a time.
 * It may decline. The handler of SIGSEGV must call last_words_rescue. */
void last_words_run(void (*function)(void *), void *argument);

/* If the calling thread is within the function that was run, this does not return. */
void last_words_rescue(void);

/* The rest is for that function. */

/* Returns false if the memory cannot be read. */
bool last_words_read(void *to, uintptr_t from, size_t size);

/* Returns false if the step was abandoned for a fault. */
bool last_words_attempt(void (*step)(void *), void *argument);

/* The same for a step that may wait, and so has a time limit. Once one has been abandoned,
 * describe_run declines, and so reports are brief and need no lock. */
bool last_words_try(void (*step)(void *), void *argument);
