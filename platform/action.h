/* A signal's action, as the rt_sigaction system call has it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef void action_fn(int number, siginfo_t *info, void *context);

struct action {
    action_fn *handler; /* NULL for SIG_DFL */
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

enum { ACTION_RESTORER = 0x04000000, ACTION_EXPOSE_TAGS = 0x800 };

static inline bool action_ignores(const struct action *action) {
    return (uintptr_t)action->handler == (uintptr_t)SIG_IGN;
}

/* The signal's bit in a mask. */
#define ACTION_BIT(number) ((uint64_t)1 << ((number)-1))
