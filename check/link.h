/* What minesweeper-check.so and minesweeper.so know of each other. The first defines the link; the
 * second looks for it at start-up, and fills it in.
 *
 * Compiled checks read one byte for each 8 bytes that the program accesses, and call a function if
 * it is not zero. Only freed objects and poisoned memory have such bytes; one from 1 to 7 says how
 * many bytes come before the poison. On x86-64 the checks are inline, and so read the byte for any
 * address at all; on AArch64 they are calls, which only know the heap's. */
#pragma once

#include "platform/range.h"

#include <stdatomic.h>

#define CHECK_SCALE 8
#define CHECK_FREED 0xfd
#define CHECK_POISONED 0xf7

#ifdef __x86_64__
#define CHECK_INLINE_OFFSET 0x7fff8000
#else
#define CHECK_INLINE_OFFSET 0
#endif

struct check_link {
    /* Maps the bytes that inline checks read, as zeros, or ends the process with a message. */
    void (*prepare)(void);

    uintptr_t heap_base;
    unsigned char *bytes;       /* the heap's */
    const atomic_size_t *count; /* how many of them are there */
    /* Does not return. `code` is the return address of the call that made the access. */
    void (*report)(const char *function, uintptr_t address, size_t size, bool is_write,
                   uintptr_t code);

    size_t heap_capacity;
    struct range library_code;
    /* Makes `count` at least this large, if it can. */
    void (*grow)(size_t count);
    /* Set by minesweeper-check.so, once the program has poisoned anything. */
    void (*_Atomic unpoison)(struct range memory);
};

/* Members are only appended, and the name changes when they are. The older names stay. */
#define check_link_instance minesweeper_check_link_2
