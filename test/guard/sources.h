// The ways in which a program can get an object, and a kernel without guard regions.
#pragma once

#include "workload.h"

struct source {
    const char *name;
    void *(*allocate)(size_t size);
    size_t alignment;
};

enum { SOURCE_COUNT = 8 };
extern const struct source sources[SOURCE_COUNT];

// Acts on the case's first argument: "regions" leaves the kernel as it is, and "mprotect" makes it
// refuse guard regions, as those before Linux 6.13 do.
void choose_kernel(void);
