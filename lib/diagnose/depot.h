/* Keeps each distinct stack trace once, for good. */
#pragma once

#include "lib/diagnose/unwind.h"

typedef uint32_t stack_id; /* 0 for none */

/* For start-up. */
void depot_create(void);

/* For a thread that runs on a side stack. */
stack_id depot_store(const struct stack *stack);

/* Any thread. */
const struct stack *depot_stack(stack_id id);

/* Whether two traces have the same innermost few frames. Those further out differ too readily, as
 * with the depth of a recursion, to make another place in the program. */
bool depot_same_place(stack_id a, stack_id b);
