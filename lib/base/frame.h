/* One frame of a stack trace, as reports show it. For the library and minesweeper-symbolize, which
 * must agree on that. Usable anywhere. */
#pragma once

#include "platform/range.h"
#include "platform/text.h"

#define FRAME_SYMBOLIZER "minesweeper-symbolize" /* it lies beside the library */
#define FRAME_MAX_SOURCES 16
#define FRAME_BUILD_ID_SIZE 129 /* in hexadecimal, with the NUL */

/* In text, a report ends with a line for each of its modules: this, the id, " is " and the file. */
#define FRAME_BUILD_LABEL "build "

/* Either string may be empty. */
struct source {
    const char *function, *file;
    uint64_t line;
};

struct frame {
    const char *module;
    size_t offset;
    /* The inlined functions, from the innermost, and then the one that they all lie in. */
    struct source sources[FRAME_MAX_SOURCES];
    size_t source_count;
};

/* Appends the line of text for one of the sources, unescaped. */
void frame_describe(struct text *line, size_t number, const struct frame *frame, size_t source);
