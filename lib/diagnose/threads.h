/* Knows the stacks of the threads that use the heap, to say whose a stack address is. */
#pragma once

#include "platform/range.h"

struct thread_place {
    int id; /* 0 if the address is near no thread */
    bool is_main;
    bool on_stack;     /* else it may be in the thread's own data */
    bool in_variables; /* among the thread-local ones of the modules loaded at start-up */
    bool is_unused;    /* the frames in use end above it, or the thread has exited */
    ptrdiff_t from_thread_pointer;
};

/* For start-up. Without it, the rest does nothing. */
void threads_start(void);

/* For the constructor. */
void threads_find_variables(void);

/* For the program's threads: notes the caller, and how deep its stack is. */
void threads_note(void);

/* For the leader, before the marking. */
void threads_survey(void);

/* For workers, during the marking. */
struct thread_place threads_find(uintptr_t address);

/* For the child of a fork. */
void threads_forget(void);
