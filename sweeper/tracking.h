/* Learns which pages the program writes: while a strict sweep scans, or over many young
 * ones. For the leader. */
#pragma once

#include "platform/maps.h"
#include "platform/pagemap.h"

enum tracking {
    TRACKING_AUTO,
    TRACKING_USERFAULTFD, /* asynchronous write protection, Linux 6.7 */
    TRACKING_SOFT_DIRTY,
    TRACKING_RESCAN, /* none: everything is scanned inside the pause */
    TRACKING_COUNT
};
extern HIDDEN const char *const tracking_names[TRACKING_COUNT + 1];

/* For start-up. */
void tracking_create(void);

/* Starts tracking by the method asked for, if it passes its self-test and can be set up, and
 * returns the one in use. Every call needs a tracking_end. */
enum tracking tracking_begin(enum tracking wanted, const struct pagemap *pagemap,
                             const struct list *mappings);

/* In place of tracking_begin, for many sweeps: sets up the method, but protects nothing yet.
 * Returns why it cannot be used, or NULL. */
const char *tracking_prepare(enum tracking attempt, const struct pagemap *pagemap);

/* After that, for userfaultfd: registers a mapping, and protects the touched pages of a range or
 * all of them. What these fail to protect counts as written. */
bool tracking_enrol(struct range range);
void tracking_protect(const struct pagemap *pagemap, struct range range, bool untouched_too);

/* The same for soft-dirty bits, which belong to the whole process. The second says that no one else
 * has ever cleared them, as a garbage collector or CRIU would. */
bool tracking_clear_soft_dirty(void);
bool tracking_owns_soft_dirty(const struct pagemap *pagemap);

/* Why tracking must not be relied on over many sweeps, or NULL: the kernel or a device may write to
 * pinned pages, which no protection would show. Pages that are pinned later count as written. */
const char *tracking_find_bypass(void);

/* The method in use, or TRACKING_RESCAN. */
enum tracking tracking_method(void);

/* Reports at least the touched private pages of the range that were written since they were
 * protected. Returns -errno if it cannot tell. */
long tracking_find_written(const struct pagemap *pagemap, struct range range, bool of_file,
                           range_fn *visit, void *context);

void tracking_end(void);

/* A mapping can belong to one userfaultfd only, so a program that uses its own must have them all.
 * Call while no sweep runs. */
void tracking_avoid_userfaultfd(void);
bool tracking_avoids_userfaultfd(void);

/* For the child of a fork. */
void tracking_forget(void);

/* Older kernels leave a page that mremap has moved marked as protected, though writes to it no
 * longer fault. There, no mapping is enrolled once the program has moved any. For any thread. */
bool tracking_survives_moves(void);
