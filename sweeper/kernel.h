/* What scan.c asks of a kernel. Each exists only on its own architecture. */
#pragma once

#include "sweeper/shadow.h"

#define SCAN_LINE ((size_t)64)
#define SCAN_LINE_WORDS (SCAN_LINE / sizeof(uint64_t))

/* A CPU prefetches for each page by itself, so it reads several faster side by side. */
#define SCAN_STREAMS ((size_t)8)

/* Equal pieces of memory, at any address, to be read a line from each in turn. */
struct scan_band {
    size_t count;
    size_t size; /* a multiple of the line */
    struct {
        const char *words;
        const char *ahead; /* as much is prefetched from here */
    } streams[SCAN_STREAMS];
};

/* Each returns true if the band must be read again by the first, which sees whole words. */
bool scan_portable(const struct scan_band *band);
bool scan_avx2(const struct scan_band *band);
bool scan_avx512(const struct scan_band *band);
bool scan_neon(const struct scan_band *band);

/* The vector kernels gather this many heap pointers before they look them up, which keeps the
 * look-ups free of branches that depend on the data. */
#define SCAN_BATCH 64
#define SCAN_BATCH_ROOM (SCAN_BATCH + SCAN_STREAMS * SCAN_LINE_WORDS)
