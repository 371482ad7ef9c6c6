#include "lib/heap/seal.h"

#include "lib/base/stats.h"
#include "lib/heap/readers.h"
#include "lib/heap/standby.h"
#include "lib/heap/state.h"
#include "platform/limits.h"
#include "platform/sys.h"

/* Guard regions split no mapping, but fill page tables. */
#define GUARD_LIMIT (32 * MIB)

#define READER_PATIENCE (100 * MILLISECOND)

static atomic_size_t splitting_seals;
static atomic_size_t unmapped_size; /* of blocks in quarantine */

/* The other means split a mapping into three, so they may take a sixteenth of what is allowed. */
size_t seal_limit(void) {
    return min_size(limits_max_mappings() / 32, 2048) + 4;
}

bool seal_is_running_short(void) {
    return atomic_load(&splitting_seals) >= seal_limit() / 2;
}

bool seal_exceeds_allowance(void) {
    return atomic_load(&unmapped_size) / 2 > limits_last_allowance();
}

static page_entry note_unmapped(struct range pages) {
    atomic_fetch_add(&unmapped_size, range_size(pages));
    return LARGE_DROPPED | LARGE_SEALED | LARGE_UNMAPPED;
}

/* Locked pages cannot be purged. A fresh mapping drops the lock, as glibc's free would, but under
 * mlockall it has pages again. */
static page_entry drop(struct range pages) {
    if (heap_purge(pages))
        return LARGE_DROPPED;
    if (!heap_replace(pages))
        heap_zero(pages);
    return 0;
}

static bool has_moved(size_t page) {
    return heap_entry(page + 1) & LARGE_MOVED;
}

static page_entry seal_by_splitting(size_t page, page_entry head, enum seal_plan plan, bool unmap) {
    struct range pages = large_pages(page, head);
    bool allowed = atomic_fetch_add(&splitting_seals, 1) < seal_limit();
    if (allowed && plan == SEAL_MOVE && !unmap && standby_offer(page, head))
        return note_unmapped(pages);
    if (allowed && (unmap || has_moved(page)) && sys_unmap(pages) == 0) {
        stats_add(STAT_bytes_purged, range_size(pages));
        return note_unmapped(pages);
    }
    page_entry flags = plan == SEAL_DROP ? drop(pages) : 0;
    if (allowed && sys_protect(sys_whole_pages(pages), PROT_NONE) == 0)
        return flags | LARGE_SEALED | LARGE_PROTECTED;
    atomic_fetch_sub(&splitting_seals, 1);
    return flags;
}

page_entry seal_block(size_t page, page_entry head, enum seal_plan plan) {
    struct range pages = large_pages(page, head);
    state_begin_seal_block(page);
    if (!readers_wait(pages, READER_PATIENCE))
        return drop(pages);
    /* Under a limit, the program needs the address space back even while the block is pinned. */
    bool unmap = limits_count_address_space() && heap_can_unmap();
    if (unmap || plan != SEAL_DROP || has_moved(page) || range_size(pages) > GUARD_LIMIT ||
        sys_advise(sys_whole_pages(pages), MADV_GUARD_INSTALL) < 0)
        return seal_by_splitting(page, head, plan, unmap);
    heap_zero_edges(pages);
    stats_add(STAT_bytes_purged, range_size(pages));
    return LARGE_DROPPED | LARGE_SEALED | LARGE_GUARDED;
}

static jemalloc_layer_pages_t lift_unmapped(struct range pages) {
    atomic_fetch_sub(&unmapped_size, range_size(pages));
    return limits_last_allowance() == SIZE_MAX && heap_refill(pages) ? jemalloc_layer_purged
                                                                     : jemalloc_layer_unmapped;
}

bool seal_lift(size_t page, page_entry head, jemalloc_layer_pages_t *state) {
    struct range pages = large_pages(page, head);
    if ((head & LARGE_GUARDED) && sys_advise(sys_whole_pages(pages), MADV_GUARD_REMOVE) < 0)
        return false;
    if ((head & LARGE_PROTECTED) && sys_protect(sys_whole_pages(pages), PROT_READ | PROT_WRITE) < 0)
        return false;
    if (head & (LARGE_PROTECTED | LARGE_UNMAPPED))
        atomic_fetch_sub(&splitting_seals, 1);
    /* A block that was open to dangling pointers may have been written to. */
    *state = jemalloc_layer_resident;
    if (head & LARGE_UNMAPPED)
        *state = lift_unmapped(pages);
    else if ((has_moved(page) && heap_replace(pages)) ||
             ((head & LARGE_DROPPED) && ((head & LARGE_SEALED) || heap_purge(pages))))
        *state = jemalloc_layer_purged;
    else if ((head & LARGE_PINNED) && !(head & LARGE_SEALED))
        heap_zero(pages);
    return true;
}

bool seal_drop_pages(size_t page, page_entry head) {
    if (!(head & LARGE_QUARANTINED) || (head & LARGE_DROPPED) ||
        !heap_purge(large_pages(page, head)))
        return false;
    state_note_block_dropped(page);
    return true;
}
