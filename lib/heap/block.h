/* The format of large blocks, which have whole pages to themselves. A block starts somewhere in its
 * first page and has one page more than its size, so a pointer just past its end is still inside.
 *
 * The page entries of a block:
 *   bits 8-19   flags
 *   bits 20-31  first page: where in it the block starts; second page: more flags
 *   bits 32-63  first page: the number of pages; others: the distance from the first */
#pragma once

#include "lib/heap/heap.h"

#define LARGE_MIN (16 * KIB)

enum large_flag {
    LARGE_HEAD = 1 << 8,
    LARGE_TAIL = 1 << 9,
    LARGE_FREED = 1 << 10,       /* free has begun */
    LARGE_QUARANTINED = 1 << 11, /* free has ended: from here on only sweeps change the entry */
    LARGE_CANDIDATE = 1 << 12,
    LARGE_PINNED = 1 << 13,  /* a sweep has seen a pointer to it */
    LARGE_DROPPED = 1 << 14, /* its pages were given back */
    LARGE_SEALED = 1 << 15,  /* access faults, by one of the three means below */
    LARGE_GUARDED = 1 << 16,
    LARGE_PROTECTED = 1 << 17,
    LARGE_UNMAPPED = 1 << 18,
    LARGE_REPORTED = 1 << 19, /* a write to it has been reported */
    /* On the second page, whose entry only sweeps change. */
    LARGE_LINGERING = 1 << 21, /* a sweep has left it in quarantine */
};

static inline size_t large_page_count(page_entry head) {
    return head >> 32;
}

static inline size_t large_size(page_entry head) {
    return (large_page_count(head) - 1) * PAGE;
}

static inline size_t large_start_in_page(page_entry head) {
    return head >> 20 & (PAGE - 1);
}

/* The first page of the block that this page belongs to. */
static inline size_t large_head_page(size_t page, page_entry entry) {
    return entry & LARGE_TAIL ? page - (entry >> 32) : page;
}

static inline struct range large_pages(size_t first_page, page_entry head) {
    return heap_pages(first_page, large_page_count(head));
}
