// The calls that signal(7) lists as interrupted by a handler, each set up so that it blocks.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NO_TIMEOUT (-1)

struct blocking_call {
    const char *name;
    void (*prepare)(void);
    long (*call)(void);    // returns -errno on failure
    void (*release)(void); // makes the call succeed; NULL if nothing does
    long on_timeout;       // the call's result then, or NO_TIMEOUT
    bool restarts;         // after a handler with SA_RESTART
};

extern const struct blocking_call blocking_calls[];
extern const size_t blocking_call_count;

// Returns false if the kernel lacks the call. blocking_call_end must follow otherwise.
bool blocking_call_begin(const struct blocking_call *call, int timeout_ms);
void blocking_call_end(void);
