/* Reports with stack traces. The frames are filled in by log_close, and only if triage.h lets the
 * report through. */
#pragma once

#include "lib/base/log.h"
#include "lib/diagnose/history.h"

/* For start-up. */
void describe_start(void);

/* For the program's threads: calls `write` on a side stack, with scratch memory and an empty report
 * that is large enough for several traces. Returns false if it cannot. */
bool describe_run(void (*write)(struct text *report, void *argument), void *argument);

/* The rest is for `write`. */

/* Adds the trace under a title in text, and as the member `key` in JSON, unless it is empty. */
void describe_stack(struct text *report, const char *key, int indent, const char *title,
                    const struct stack *stack);

/* Notes something besides the stacks that tells this bug from others. */
void describe_detail(uint64_t detail);

/* Notes a name besides those in the stacks that a suppression may match. */
void describe_name(const char *name);

/* Adds the calling thread's stack; see unwind_stack. It may load the unwinder, which is for
 * programs that have gone wrong only. */
void describe_here(struct text *report, uintptr_t innermost);

/* Adds where the object was freed and allocated, or else how to find that out. */
void describe_origin(struct text *report, struct origin origin);

/* Adds an address and the object around it, which may be none. */
void describe_object(struct text *report, uintptr_t address, uintptr_t start, size_t size);
