/* Decides what a pass over memory reads: the pages that can hold a pointer, as a list of chunks.
 * For the leader. It takes no lock, so it may run while the world is stopped. */
#pragma once

#include "platform/maps.h"
#include "platform/pagemap.h"
#include "platform/usage.h"
#include "sweeper/chunk.h"

enum pass_kind {
    PASS_WHOLE,
    PASS_WRITTEN, /* the same, less the private pages that tracking shows as unchanged */
    PASS_YOUNG,   /* what this process can have written in the epoch; see evidence.h */
};

/* If none of these has changed, no page has been written for the first time. */
struct plan_signs {
    uint64_t faults, calls, collapses;
    struct usage usage;
};

struct plan {
    /* Set by the caller; but plan_make opens the first by itself, if it needs it. */
    struct pagemap pagemap;
    const struct range *heap; /* in address order, all above the regions */
    size_t heap_count;
    bool (*is_unused)(struct range part_of_heap); /* may be NULL */
    void (*when_full)(void); /* deals with the chunks so far, to make room for more */
    bool from_disk;          /* also the pages of shared files that are not in memory */

    /* The private chunks come first. */
    struct list mappings, chunks;
    size_t private_chunks;
    size_t shared_size; /* of the mappings that may be written to */
    bool has_devices, has_hugetlb;

    /* A young plan keeps its listing and its private chunks until the signs change. */
    bool is_kept;
    struct plan_signs signs;
};

/* For start-up. */
void plan_create(struct plan *plan);

/* For start-up, if the parts of the heap that `holds` knows are shared memory, which is mapped
 * again in `range`. Listings then show all those as devices, and only the heap's own view is
 * planned. */
void plan_know_aliases(struct range range, bool (*holds)(uintptr_t address));

/* Lists the mappings; the pagemap must have been opened. Returns false after raising a failure. */
bool plan_list_mappings(struct plan *plan, enum pass_kind kind);

/* Makes the chunks, or raises a failure. The first returns whether it kept the last plan. The
 * second function leaves out shared memory, and works from the last listing. */
bool plan_make(struct plan *plan, enum pass_kind kind);
void plan_make_private(struct plan *plan, enum pass_kind kind);

static inline struct mapping *plan_mapping(const struct plan *plan, size_t index) {
    return (struct mapping *)plan->mappings.region.base + index;
}

static inline struct chunk *plan_chunk(const struct plan *plan, size_t index) {
    return (struct chunk *)plan->chunks.region.base + index;
}
