/* Hands the candidates that are left after the marking back to jemalloc. For the leader, who holds
 * the recycling lock. */
#pragma once

#include "lib/pace/ledger.h"

/* Returns what it has released. Objects that stay pinned lose their pages. */
struct load recycler_release(void);
