/* Tells one place in the program from another, by the program's own frames. For a thread that runs
 * on a side stack, with scratch memory. */
#pragma once

#include "lib/diagnose/unwind.h"

static inline uint64_t places_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* A hash of the innermost few frames that are the program's own. Those further out differ too
 * readily, as with the depth of a recursion, to make another place. */
uint64_t places_identify(const struct stack *stack);

/* Whether this file is the C or C++ library, the loader or ours. */
bool places_is_runtime(const char *module);
