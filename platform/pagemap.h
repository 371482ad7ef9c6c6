/* Asks the kernel which pages are in use or were written. For the leader of a sweep.
 *
 * Ranges are page-aligned. Each query calls visit for runs of matching pages, and returns 0 or
 * -errno; after a failure it may have reported only some of them. */
#pragma once

#include "platform/range.h"

struct pagemap {
    long descriptor; /* negative if the file would not open, or gives wrong answers */
    bool can_scan;   /* has the PAGEMAP_SCAN ioctl (Linux 6.7) */
};

void pagemap_open(struct pagemap *pagemap);
void pagemap_close(struct pagemap *pagemap);

enum pagemap_query {
    /* In memory or in swap. Cheaper than the next, and the same for anonymous memory. */
    PAGEMAP_TOUCHED,
    /* In memory and mapped here, whether private or not. */
    PAGEMAP_PRESENT,
    /* Touched, and not just the file's own page. */
    PAGEMAP_COPIED,
    /* Copied, and soft-dirty. */
    PAGEMAP_SOFT_DIRTY,
    /* Write-protects the touched pages that are registered with userfaultfd. */
    PAGEMAP_PROTECT,
    /* Not write-protected, touched or not. Fails unless all the range is registered. */
    PAGEMAP_UNPROTECTED,
};

long pagemap_find(const struct pagemap *pagemap, enum pagemap_query query, struct range range,
                  range_fn *visit, void *context);

/* Pages that are in memory, by mincore. It needs no descriptor and sees shared pages that only
 * another process has touched, but to it a page in swap looks untouched. */
long pagemap_find_resident(struct range range, range_fn *visit, void *context);
