/* Memory for the libraries that a report calls (the dynamic loader, libunwind, the demangler), so
 * that it takes none from the program's heap. `free` gives none of it back. */
#pragma once

#include "platform/range.h"

/* Whether this thread's allocations come from here. */
extern HIDDEN _Thread_local bool scratch_is_on;

/* Calls the function with that set. */
void scratch_run(void (*function)(void *), void *argument);

/* Calls a function that keeps nothing that it allocates, and takes that back, unless another thread
 * has allocated since. */
void scratch_lend(void (*function)(void *), void *argument);

/* Zeroed memory, or NULL. */
void *scratch_allocate(size_t size, size_t alignment);

/* 0 for any pointer that is not from here. Any thread. */
size_t scratch_size(const void *pointer);
