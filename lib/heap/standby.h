/* A program that replaces a large buffer in a loop gets the same pages again, at another address.
 * They are still in the cache, and moving them costs less than protecting them where they are.
 * Between the two uses they wait here, zeroed, in a block that the program has not seen yet.
 *
 * Moved pages form a mapping of their own, so they must be unmapped before jemalloc gets the block.
 */
#pragma once

#include "lib/heap/block.h"

/* For the thread that frees a block, once its pages are zero and no worker reads them. If this
 * returns true, they are unmapped. */
bool standby_offer(size_t page, page_entry head);

/* For the program's threads: a block of exactly this size, yet to be entered, or NULL. */
void *standby_take(size_t size);

/* Any thread: gives back the blocks that have waited since the last call, or all. */
void standby_retire(bool all);
size_t standby_size(void);

/* For the leader: how many mappings the process has. */
void standby_note_mappings(size_t count);
