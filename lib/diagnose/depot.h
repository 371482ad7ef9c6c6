/* Keeps each distinct stack trace once, for good. */
#pragma once

#include "lib/diagnose/unwind.h"

typedef uint32_t stack_id; /* 0 for none */

/* For start-up. Once it holds half as many bytes, further traces are cut short: an interpreter's
 * differ without end, but not in their innermost frames. Once it is full, they are not kept. */
void depot_create(size_t capacity);

/* For a thread that runs on a side stack. */
stack_id depot_store(const struct stack *stack);

/* Any thread. */
const struct stack *depot_stack(stack_id id);
