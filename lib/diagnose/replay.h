/* Works out, from the registers at some place, whether the instructions that led there have touched
 * freed memory. It looks no further back than the last call, which may be what freed it. So a
 * pointer that merely lies about counts for nothing. For last_words_run's function.
 *
 * Each function returns the address that was touched, or 0. */
#pragma once

#include "platform/instruction.h"

/* How far back it reads code. */
#define REPLAY_REACH 512

struct site {
    uintptr_t code;
    struct registers registers;
};

/* For the instruction that has faulted. */
uintptr_t replay_fault(const struct site *site);

/* For a call that is to return to the site, but has come to `target`, where there is no code. */
uintptr_t replay_wild_call(const struct site *site, uintptr_t target);

/* For a call that is to return to the site, and has not got beyond `inner` or the `trusted` code,
 * which frees nothing of the program's. */
uintptr_t replay_call(const struct site *site, uintptr_t inner, struct range trusted);

/* Whether a function may have made a call on its way from `start` to the instruction at `end`, or
 * to the one that holds that byte. */
bool replay_may_have_called(uintptr_t start, uintptr_t end);
