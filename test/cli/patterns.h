// Shared by patterns.c and patterns.cpp, which have the shapes of the bugs in docs/real-bugs.md.
// Usage: PROGRAM PATTERN [fixed]. With its fix, each pattern prints 7.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof *(array))

struct pattern {
    const char *name;
    long (*run)(void);
};

static bool fixed;

// The rest of the program at work: takes the small blocks that are free, and fills them with ones.
NOINLINE static void other_work(void) {
    static void *volatile block;
    for (size_t size = 128; size; size -= 8)
        for (int i = 0; i < 16; i++)
            block = memset(malloc(size), 1, size);
    (void)block;
}

static int run_pattern(const struct pattern *patterns, size_t count, int argc, char **argv) {
    fixed = argc > 2;
    for (size_t i = 0; argc > 1 && i < count; i++)
        if (!strcmp(argv[1], patterns[i].name))
            return printf("%ld\n", patterns[i].run()) < 0;
    return 2;
}
