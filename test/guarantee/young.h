// The young modes of register.cmake, in which sweep_now is a young sweep on the kind of evidence
// that TEST_EVIDENCE names. In other modes these functions change nothing.
#pragma once

#include "support.h"

bool young_evidence_is(const char *name);

// Brings the evidence into use, so that the pages which exist by now count as unwritten, and checks
// that it is used. victims_create calls the first; after either of the others, that does nothing.
// The last accepts that the product refuses the evidence.
void young_prepare(void);
void young_prepare_once(void);
void young_prepare_if_possible(void);

// A thread takes small objects in batches, and what is left of one is old in a new epoch.
void young_use_up_old_objects(size_t size);

// Sweeps so as to release what was allocated since young_prepare. The sweep is young, which proves
// that the earlier ones had those objects for candidates. It is whole only if tracking has been
// renewed, which depends on timing, or if the test has the excuse below.
void young_sweep_to_release(void);

// For a case in which a new epoch, or the log of epoll data, keeps the victims from young sweeps.
// TEST_OUTLASTS_YOUNG_SWEEPS in the environment says the same.
void young_excuse(void);

// Forks, by this function, a child that shares the caller's pages and lasts as long as it does.
void young_fork_idle_child(pid_t (*fork_by)(void));

// Returns only in a forked child. The parent waits for it, and ends as it does.
void young_continue_in_a_child(void);
