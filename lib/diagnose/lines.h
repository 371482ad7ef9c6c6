/* Source lines and inlined functions, from minesweeper-symbolize, which runs as another process:
 * debug information can be huge, or broken. For a thread that runs on a side stack. */
#pragma once

#include "lib/base/frame.h"
#include "lib/diagnose/unwind.h"

/* The answer for some stacks. An empty one has a size of 0. */
struct lines {
    size_t size;
    char text[64 * KIB];
};

/* For the constructor: notes where the program is, before the process can move. */
void lines_locate(void);

/* The answer is empty if there is none to be had. */
void lines_ask(struct lines *lines, const struct stack *stacks, size_t count);

/* Fills in the sources of the frame at this address, which point into `lines`. */
void lines_find(const struct lines *lines, uintptr_t address, struct frame *frame);
