/* Puts the frames into a report, once it is known that the report will be written. For a thread
 * that runs on a side stack, with scratch memory. */
#pragma once

#include "lib/diagnose/lines.h"
#include "lib/diagnose/names.h"

#define MAX_STACKS 16 /* in one report */

/* What a report has said so far, besides its text. */
struct draft {
    const struct text *report;
    struct stack stacks[MAX_STACKS];
    struct {
        size_t position; /* in the text, of the frames */
        int indent;
        bool tells_bug; /* whether another place here means another bug */
    } gaps[MAX_STACKS];
    size_t count;
    size_t object_size;
    uint64_t detail; /* a hash of all else that tells bugs apart */
    bool has_suppressed_name;
};

/* Everything that is known of the address. It has one source at least, unless this returns false
 * because no module is loaded there. The strings lie in `name` and `lines`. */
bool frames_find(uintptr_t address, const struct lines *lines, struct name *name,
                 struct frame *frame);

/* Fills the gaps, and in text appends the modules' build ids. */
void frames_insert(struct text *report, const struct draft *draft, const struct lines *lines);
