/* Knows which kind of evidence says that a private page has not been written in this epoch, and
 * whether that evidence can still be trusted. For the leader.
 *
 * The caller begins a new epoch, by calling all objects old, after each call that says so. */
#pragma once

#include "sweeper/tracking.h"

/* From worst to best. */
enum evidence {
    EVIDENCE_NONE, /* every touched page may have been written */
    EVIDENCE_FORK, /* see inheritance.h */
    EVIDENCE_SOFT_DIRTY,
    EVIDENCE_USERFAULTFD,
    EVIDENCE_COUNT
};
extern HIDDEN const char *const evidence_names[EVIDENCE_COUNT];

enum evidence evidence_in_use(void);
bool evidence_is_tracking(void); /* by soft-dirty bits or userfaultfd */

/* Why tracking, or else a fork's evidence, could not be used when it was last tried; or "". */
const char *evidence_obstacle(void);

/* Returns false if the evidence, shared memory's included, may have missed a write. It then falls
 * back to what can be trusted from now on, and a new epoch must begin. */
bool evidence_holds(void);

/* Sets up a method of tracking, if one works. Writes are tracked from sweep_protect on, after which
 * a new epoch must begin. The leader needs a thread of its own. */
bool evidence_start_tracking(enum tracking wanted);

/* The epoch can go on. */
void evidence_stop_tracking(const char *reason);

/* For the child of a fork, where a new epoch must begin. */
void evidence_begin_child(void);

/* Reports at least the touched pages of a private range that were written in this epoch. Returns
 * -errno if it cannot tell. */
long evidence_find_written(const struct pagemap *pagemap, const struct mapping *mapping,
                           struct range range, bool is_sparse, range_fn *visit, void *context);
