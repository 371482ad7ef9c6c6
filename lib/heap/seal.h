/* What becomes of a freed large block's pages: they are given back and made inaccessible, and are
 * made usable again when the block is released. */
#pragma once

#include "lib/heap/block.h"

#include <jemalloc/jemalloc_layer.h>

enum seal_plan {
    SEAL_DROP,
    SEAL_KEEP, /* the pages have been zeroed, and are likely to be needed again */
    SEAL_MOVE, /* the same, and by a block of this size; see standby.h */
};

/* For the thread that frees the block. Returns the flags that say how far this succeeded. */
page_entry seal_block(size_t page, page_entry head, enum seal_plan plan);

/* For workers. Returns false if the pages are still inaccessible, and otherwise says what jemalloc
 * is to believe of them. */
bool seal_lift(size_t page, page_entry head, jemalloc_layer_pages_t *state);

/* For workers: gives back the pages of a quarantined block that still has them. Returns whether
 * it did. */
bool seal_drop_pages(size_t page, page_entry head);

/* How many blocks may be sealed by splitting a mapping, and whether half as many are. Further ones
 * stay accessible. */
size_t seal_limit(void);
bool seal_is_running_short(void);

/* Whether the unmapped blocks in quarantine come to over twice the address limit. */
bool seal_exceeds_allowance(void);
