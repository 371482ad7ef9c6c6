/* Sums for each set of Prometheus labels, and what `status --state` remembers of them.
 *
 * A plain sum falls when a worker ends. Prometheus would take that for a restart, and count all
 * that is left again. So a series also keeps a tally, to which each process adds what it has
 * counted since the last run. */
#pragma once

#include "cli/sum.h"

/* Processes that would need more share one. */
#define MAX_SERIES 500

struct series {
    char *labels; /* as Prometheus spells them, without the braces */
    struct sum sum;
    uint64_t tally[FIELD_COUNT];
    uint64_t seen; /* when it last had a protected process, in seconds since the boot; or 0 */
};

struct history {
    char *subject;
    struct series *series;
    struct reading *earlier, *readings;
    size_t series_count, earlier_count, reading_count;
};

/* A file that is missing, empty or from an earlier boot gives an empty history. Any other that was
 * not written for this subject fails the command. */
void history_load(struct history *history, const char *path, const char *subject);

/* Adds it if need be. The pointer is valid until the next call. */
struct series *history_series(struct history *history, const char *labels);

void history_add(struct history *history, struct series *series, const struct member *member,
                 const struct sum *own);

void history_save(struct history *history, const char *path);
void history_free(struct history *history);
