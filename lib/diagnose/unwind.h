/* Stack traces, from libunwind or else from libgcc. For a thread that runs on a side stack. */
#pragma once

#include "platform/range.h"

#include <link.h>

#define MAX_FRAMES 24

struct stack {
    size_t depth;
    uintptr_t frames[MAX_FRAMES]; /* each inside its call instruction, the innermost first */
};

/* Loads the unwinder, unless that has been tried. It takes the dynamic loader's lock, so a correct
 * program may get here only from a constructor. Needs scratch memory. */
void unwind_load(void);

/* The calling thread's stack, from the frame that returns to `innermost` outwards, or with 0 from
 * the first frame outside this library. Empty if there is no unwinder. */
void unwind_stack(struct stack *stack, uintptr_t innermost);

/* Whether code at this address may be interrupted by an unwinding. The loader's may not: the
 * unwinder's thread-local data would lead back into it. */
bool unwind_is_safe_from(uintptr_t caller);

/* While libunwind runs on this thread, the second function stands in for dl_iterate_phdr. That
 * takes a lock, whose holder may be waiting for this thread, or be gone since a fork. */
extern HIDDEN _Thread_local bool unwind_is_in_libunwind;
int unwind_show_module(int (*visit)(struct dl_phdr_info *, size_t, void *), void *search);
