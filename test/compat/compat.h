// Small steps that several programs of this suite take.
#pragma once

#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

enum { NOBODY = 65534, HELD_SIZE = 600 };

static inline char *map(void *address, size_t size, int protection, int flags, int fd) {
    void *mapping = mmap(address, size, protection, flags, fd, 0);
    CHECKF(mapping != MAP_FAILED, "cannot map %zu bytes", size);
    return mapping;
}

static inline void set_limit(int resource, rlim_t value) {
    struct rlimit limit;
    CHECK(getrlimit(resource, &limit) == 0);
    limit.rlim_cur = value;
    CHECK(setrlimit(resource, &limit) == 0);
}

static inline void need_root(void) {
    if (geteuid() != 0)
        SKIP("this case needs root");
}

// Leaves the process room for this many threads in all. The limit counts every task of a user and
// does not bind root, so this becomes a user who has no others.
static inline void limit_threads(rlim_t count) {
    if (setuid((uid_t)(20000 + getpid() % 40000)) != 0 && count > 1)
        SKIP("this case needs root");
    set_limit(RLIMIT_NPROC, count);
}

static inline bool strict_mode(void) {
    const char *options = getenv("MINESWEEPER_OPTIONS");
    return options && __builtin_strstr(options, "mode=strict");
}

// Frees a block of HELD_SIZE bytes, leaving the only pointer to it at `place`.
NOINLINE __attribute__((unused)) static hidden_t leave_dangling(void *place) {
    void *block = allocate(HELD_SIZE);
    *(void *volatile *)place = block;
    free(opaque(block));
    return hide(block);
}

// Sweeps, and then allocates enough to get that block back if it had been released.
static inline void check_still_dangling(hidden_t freed) {
    if (!preloaded())
        return;
    sweep_now();
    for (int i = 0; i < 8192; i++)
        CHECK_PROTECTION(hide(allocate(HELD_SIZE)) != freed, "the freed block was handed out");
    CHECK_CMP(counter("sweeps_failed"), ==, 0);
}
