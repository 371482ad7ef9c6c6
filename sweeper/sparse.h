/* Scans shared memory whose holes mincore cannot show: because a sandbox forbids it, because some
 * pages are in swap or are hugetlb pages, or because the process has lost its right to ask. Reading
 * a hole through a mapping would allocate it. For the leader. */
#pragma once

#include "sweeper/workers.h"

/* Scans part of one mapping, or raises a failure. Closing a file drops the process's locks on it,
 * unless the leader has a descriptor table of its own: only then is `may_open` true. */
void sparse_scan(struct worker *leader, struct range range, bool may_open);
