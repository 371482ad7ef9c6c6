#include "lib/alloc/large.h"

#include "lib/alloc/buffer_reuse.h"
#include "lib/alloc/cache.h"
#include "lib/base/options.h"
#include "lib/base/stats.h"
#include "lib/base/watch.h"
#include "lib/heap/tags.h"
#include "lib/pace/pacer.h"
#include "lib/sweep/heap_scan.h"
#include "lib/sweep/leader.h"
#include "platform/limits.h"
#include "platform/sys.h"
#include "sweeper/exclusions.h"
#include "sweeper/residency.h"

#include <jemalloc/jemalloc.h>
#include <jemalloc/jemalloc_layer.h>
#include <sys/mman.h>

/* Guard regions split no mapping, but fill page tables. */
#define GUARD_LIMIT (32 * MIB)

/* The other means split one into three, so they may take a sixteenth of what the kernel allows. */
#define MAX_SPLITTING_SEALS (min_size(limits_max_mappings() / 32, 2048) + 4)

#define READER_PATIENCE (100 * MILLISECOND)

static atomic_size_t splitting_seals;

static int jemalloc_flags(size_t alignment, bool zero) {
    return MALLOCX_TCACHE_NONE | MALLOCX_LG_ALIGN(__builtin_ctzll(alignment)) |
           (zero ? MALLOCX_ZERO : 0);
}

/* Where the system's pages are larger than jemalloc's, a block must fill them to be sealed. */
static size_t alignment_for(size_t size, size_t alignment) {
    bool fills_pages = sys_page_size() > PAGE && size + size / 4 >= options.large;
    return fills_pages ? max_size(alignment, sys_page_size()) : alignment;
}

size_t large_round_up(size_t size, size_t alignment) {
    if (size > HEAP_CAPACITY || alignment > HEAP_CAPACITY ||
        (size >= 256 * MIB && limits_refuse_block(size)))
        return 0;
    size = max_size(size, LARGE_MIN);
    return ms_je_nallocx(align_up(size, alignment_for(size, 1)), jemalloc_flags(alignment, false));
}

/* The first page comes last, so that no one sees a block that is only partly entered. */
static void enter_block(size_t offset, size_t pages_entered, size_t size) {
    size_t page = offset / PAGE, count = size / PAGE + 1;
    for (size_t i = pages_entered; i < count; i++)
        heap_set_entry(page + i, (page_entry)i << 32 | LARGE_TAIL);
    residency_forget(heap_pages(page + pages_entered, count - pages_entered));
    heap_set_entry(page, (page_entry)count << 32 | offset % PAGE << 20 | LARGE_HEAD);
    cache_count_allocated((count - pages_entered) * PAGE);
    if (pacer_watches_growth())
        leader_note_growth((count - pages_entered) * PAGE);
}

void *large_allocate(size_t size, size_t alignment, bool zero) {
    size = large_round_up(size, alignment);
    alignment = alignment_for(size, alignment);
    void *block = size ? ms_je_mallocx(size, jemalloc_flags(alignment, zero)) : NULL;
    if (!block)
        return NULL;
    enter_block(heap_offset(block), 1, size);
    if (size >= options.large)
        buffer_reuse_note_allocated(size);
    return block;
}

static void *block_start(size_t page, page_entry entry) {
    return (void *)(heap.base + page * PAGE + large_start_in_page(entry));
}

/* The new part would have no tag, and a running transitive sweep would not know a pointer to it. */
bool large_grow_in_place(void *block, size_t size, bool zero) {
    page_entry entry = heap_entry_at(heap_offset(block));
    if (!entry || is_slab(entry) || tags_are_on() || options.marking == MARKING_TRANSITIVE)
        return false;
    size = large_round_up(size, GRANULE);
    if (!size || (uintptr_t)block % alignment_for(size, 1) ||
        ms_je_xallocx(block, size, 0, jemalloc_flags(1, zero)) != size)
        return false;
    enter_block(heap_offset(block), large_page_count(entry), size);
    return true;
}

/* Locked pages cannot be purged. A fresh mapping drops the lock too, as glibc's free would. */
static page_entry drop(struct range pages) {
    if (heap_purge(pages) || heap_replace(pages))
        return LARGE_DROPPED;
    heap_zero(pages);
    return 0;
}

static page_entry seal_by_splitting(struct range pages, bool unmap, bool keep) {
    bool allowed = atomic_fetch_add(&splitting_seals, 1) < MAX_SPLITTING_SEALS;
    if (allowed && unmap && sys_unmap(pages) == 0) {
        stats_add(STAT_bytes_purged, range_size(pages));
        return LARGE_DROPPED | LARGE_SEALED | LARGE_UNMAPPED;
    }
    if (keep && heap_zero(pages) < range_size(pages) / 8) {
        buffer_reuse_note_sparse();
        keep = false;
    }
    page_entry flags = keep ? 0 : drop(pages);
    if (allowed && sys_protect(sys_whole_pages(pages), PROT_NONE) == 0)
        return flags | LARGE_SEALED | LARGE_PROTECTED;
    atomic_fetch_sub(&splitting_seals, 1);
    return flags;
}

/* Gives the pages back and makes access fault, as far as that is possible; returns the flags. */
static page_entry seal(size_t page, page_entry entry, struct range pages) {
    /* Sequentially consistent: a scanning thread either sees this, or is seen to be reading. */
    atomic_store(&heap.pages[page], entry | LARGE_SEALED);
    if (!heap_scan_wait(pages, READER_PATIENCE))
        return drop(pages);
    /* Under a limit, the program needs the address space back even while the block is pinned. */
    bool unmap = limits_count_address_space() && heap_can_unmap();
    bool keep = buffer_reuse_is_expected(large_size(entry));
    if (unmap || keep || range_size(pages) > GUARD_LIMIT ||
        sys_advise(sys_whole_pages(pages), MADV_GUARD_INSTALL) < 0)
        return seal_by_splitting(pages, unmap, keep);
    heap_zero_edges(pages);
    stats_add(STAT_bytes_purged, range_size(pages));
    return LARGE_DROPPED | LARGE_SEALED | LARGE_GUARDED;
}

bool large_is_short_of_seals(void) {
    return atomic_load(&splitting_seals) >= MAX_SPLITTING_SEALS / 2;
}

bool large_free(size_t page, page_entry entry) {
    if (!atomic_compare_exchange_strong(&heap.pages[page], &entry, entry | LARGE_FREED))
        return false;
    entry |= LARGE_FREED;
    cache.deallocated += large_size(entry);
    struct range pages = heap_pages(page, large_page_count(entry));
    exclusions_cancel(pages);
    if (!heap_restore(pages)) /* such pages can serve no other block */
        return true;
    if (large_size(entry) >= options.large && STUDY_ALLOWS(unmap))
        entry |= seal(page, entry, pages);
    else if (STUDY_ALLOWS(zero))
        heap_zero(pages);
    heap_set_entry(page, entry | LARGE_QUARANTINED);

    bool dropped = entry & LARGE_DROPPED;
    pacer_count_freed(dropped ? 0 : large_size(entry), dropped ? large_size(entry) : 0);
    if (large_is_short_of_seals())
        pacer_hurry(MAX_SPLITTING_SEALS / 4);
    leader_keep_pace();
    return true;
}

/* Returns what jemalloc is to believe of the pages, or -1 if they are still inaccessible. */
static int unseal(page_entry entry, struct range pages) {
    if ((entry & LARGE_GUARDED) && sys_advise(sys_whole_pages(pages), MADV_GUARD_REMOVE) < 0)
        return -1;
    if ((entry & LARGE_PROTECTED) &&
        sys_protect(sys_whole_pages(pages), PROT_READ | PROT_WRITE) < 0)
        return -1;
    if (entry & (LARGE_PROTECTED | LARGE_UNMAPPED))
        atomic_fetch_sub(&splitting_seals, 1);
    if (entry & LARGE_UNMAPPED)
        return jemalloc_layer_unmapped;
    /* A block that was open to dangling pointers may have been written to. */
    if ((entry & LARGE_DROPPED) && ((entry & LARGE_SEALED) || heap_purge(pages)))
        return jemalloc_layer_purged;
    if ((entry & LARGE_PINNED) && !(entry & LARGE_SEALED))
        heap_zero(pages);
    return jemalloc_layer_resident;
}

bool large_release(size_t page, page_entry entry) {
    struct range pages = heap_pages(page, large_page_count(entry));
    watch_releasing(pages.start, range_size(pages), 1, !(entry & (LARGE_SEALED | LARGE_DROPPED)));
    int state = unseal(entry, pages);
    if (state < 0)
        return false;
    for (size_t i = 0; i < large_page_count(entry); i++)
        heap_set_entry(page + i, 0);
    jemalloc_layer_release_large(block_start(page, entry), (jemalloc_layer_pages_t)state);
    if (state == jemalloc_layer_unmapped)
        heap_forget(pages);
    return true;
}

void large_give_back(size_t page, page_entry entry) {
    if ((entry & LARGE_QUARANTINED) && !(entry & LARGE_DROPPED) &&
        heap_purge(heap_pages(page, large_page_count(entry))))
        heap_set_entry(page, entry | LARGE_DROPPED);
}
