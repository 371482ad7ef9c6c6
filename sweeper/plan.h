/* Decides what a sweep reads: every page of the process that can hold a pointer, as a list of
 * chunks. For the leader. It takes no lock, so it may run while the world is stopped. */
#pragma once

#include "platform/maps.h"
#include "platform/pagemap.h"
#include "sweeper/chunk.h"

struct plan {
    struct list mappings, chunks;
    struct pagemap pagemap;
    const struct range *heap; /* in address order, all above the regions */
    size_t heap_count;
    bool (*is_unused)(struct range part_of_heap); /* may be NULL */
    bool written_heap_only;  /* leaves out the heap's pages that are still write-protected */
    void (*when_full)(void); /* deals with the chunks so far, to make room for more */
};

/* For start-up. */
void plan_create(struct plan *plan);

/* Lists the mappings; the pagemap must have been opened. Returns false after raising a failure. */
bool plan_list_mappings(struct plan *plan);

/* Makes the chunks from the last listing, or raises a failure. With `written_only`, leaves out the
 * pages that write tracking shows as unchanged. */
void plan_make_chunks(struct plan *plan, bool written_only);
