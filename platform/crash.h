/* What the processor tells about a fault, given a handler's arguments. Usable anywhere. */
#pragma once

#include "platform/range.h"

#include <signal.h>

/* Whether the signal comes again if its handler returns and has changed nothing. */
bool crash_repeats(const siginfo_t *info, const void *context);

enum crash_access { CRASH_ACCESS, CRASH_READ, CRASH_WRITE };
enum crash_access crash_access(const void *context);

struct crash_place {
    uintptr_t code, stack;
};
struct crash_place crash_place(const void *context);
void crash_set_place(void *context, struct crash_place place);

/* Copies memory that may not be there. */
typedef bool crash_read_fn(void *to, uintptr_t from, size_t size);

/* For a thread that has just been called: where it would return to. */
struct crash_place crash_caller(const void *context, crash_read_fn *read);
