/* Gives a forked child an arena of its own. Freed memory comes back late, so the child would
 * otherwise go through every gap in the heap that it has inherited, and copy the pages around them.
 * For the program's threads. */
#pragma once

#include "platform/range.h"

extern HIDDEN _Thread_local bool arena_is_inherited;

/* For mallocx. Large blocks share no page, so they stay in the inherited arena, and use what comes
 * free there. */
extern HIDDEN _Thread_local int arena_block_flags;

/* For the child of a fork, after jemalloc's own handler. */
void arena_note_fork(void);

void arena_leave_inherited(void);

/* Call before taking small objects from jemalloc. */
static inline void arena_choose(void) {
    if (UNLIKELY(arena_is_inherited))
        arena_leave_inherited();
}
