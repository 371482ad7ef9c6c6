/* Gives free pages back to the system. The caller holds the recycling lock. */
#pragma once

#include "platform/range.h"

/* For the leader, before each recycling and now and then in between: purges most of the pages that
 * have stayed free for a while and are unlikely to be used soon. */
void purger_review(bool in_sweep);

/* How many nanoseconds the leader may sleep before a review. Needs no lock. */
uint64_t purger_patience(void);

void purger_purge_all(void);

/* Any thread: the bytes that purger_purge_all would give back. */
size_t purger_free_size(void);
