#include "lib/alloc/trim.h"

#include "lib/alloc/cache.h"
#include "lib/base/stats.h"
#include "lib/heap/tags.h"
#include "lib/pace/pacer.h"

/* Some programs trim all the time, so it takes a fair amount in quarantine to cause a sweep. */
bool trim_heap(void) {
    uint64_t purged = stats_get(STAT_bytes_purged);
    pacer_count_freed(tags_retire(true), 0);
    cache_flush_count();
    if (pacer_unswept() >= min_size(pacer_trigger() / 16, 4 * MIB) || pacer_is_sweeping())
        cache_sweep(RECLAIM_PAGES);
    else
        cycle_purge();
    return stats_get(STAT_bytes_purged) != purged;
}
