#include "lib/alloc/large.h"

#include "lib/alloc/arena.h"
#include "lib/alloc/buffer_reuse.h"
#include "lib/alloc/cache.h"
#include "lib/alloc/guard_room.h"
#include "lib/base/options.h"
#include "lib/heap/ages.h"
#include "lib/heap/guard_pool.h"
#include "lib/heap/guard_table.h"
#include "lib/heap/seal.h"
#include "lib/heap/spares.h"
#include "lib/heap/standby.h"
#include "lib/heap/state.h"
#include "lib/heap/tags.h"
#include "lib/heap/touched.h"
#include "lib/pace/pacer.h"
#include "lib/sweep/throttle.h"
#include "platform/limits.h"
#include "platform/sys.h"
#include "sweeper/exclusions.h"
#include "sweeper/residency.h"

#include <jemalloc/jemalloc.h>

/* jemalloc starts each block at a random multiple of this. */
#define BLOCK_ALIGNMENT 64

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

static void enter_block(size_t offset, size_t pages_entered, size_t size) {
    struct range added = heap_pages(offset / PAGE + pages_entered, size / PAGE + 1 - pages_entered);
    residency_forget(added);
    state_hand_out_block(offset, pages_entered, size);
    cache_count_allocated(range_size(added));
    cache_note_growth(range_size(added));
}

static void *hand_out(void *block, size_t size) {
    if (!block)
        return NULL;
    ages_note_block(heap_offset(block) / PAGE);
    enter_block(heap_offset(block), 1, size);
    if (size >= options.large)
        buffer_reuse_note_allocated(size);
    return block;
}

static void *ask_jemalloc(int arena_flags, size_t size, size_t alignment, bool zero) {
    int flags = jemalloc_flags(alignment_for(size, alignment), zero) | arena_flags;
    return size ? hand_out(ms_je_mallocx(size, flags), size) : NULL;
}

void *large_allocate_in(int arena_flags, size_t size, size_t alignment, bool zero) {
    return ask_jemalloc(arena_flags, large_round_up(size, alignment), alignment, zero);
}

/* A block on standby is zero, and no pointer has led to it. */
static void *take_ready_block(size_t size, bool zero) {
    void *block =
        hand_out(size < options.large ? spares_take_block(size) : standby_take(size), size);
    size_t page = heap_offset(block) / PAGE;
    if (block && size >= options.large)
        state_note_block_moved(page);
    else if (block && zero)
        touched_zero_again(large_pages(page, heap_entry(page)));
    return block;
}

void *large_allocate(size_t size, size_t alignment, bool zero) {
    size = large_round_up(size, alignment);
    bool any_will_do = size && alignment_for(size, alignment) <= BLOCK_ALIGNMENT;
    void *block = any_will_do ? take_ready_block(size, zero) : NULL;
    return block ? block : ask_jemalloc(arena_block_flags, size, alignment, zero);
}

/* The new part would have no tag, and a running transitive sweep would not know a pointer to it. */
bool large_grow_in_place(void *block, size_t size, bool zero) {
    page_entry entry = heap_entry_at(heap_offset(block));
    if (!entry || is_slab(entry) || guard_table_find(heap_offset(block) / PAGE) || tags_are_on() ||
        options.marking == MARKING_TRANSITIVE)
        return false;
    size = large_round_up(size, GRANULE);
    if (!size || (uintptr_t)block % alignment_for(size, 1) ||
        ms_je_xallocx(block, size, 0, jemalloc_flags(1, zero)) != size)
        return false;
    state_note_block_absent(heap_offset(block) / PAGE, 0);
    enter_block(heap_offset(block), large_page_count(entry), size);
    return true;
}

/* A program that then lets the block grow again, a little at a time, must not pay for each step. */
void large_drop_tail(void *block, size_t size) {
    size_t page = heap_offset(block) / PAGE;
    page_entry head = heap_entry(page);
    struct range tail = {align_up((uintptr_t)block + size, PAGE), large_pages(page, head).end};
    size_t known = large_absent_size(page, head);
    bool is_longer = range_size(tail) >= known + large_size(head) / 4;
    if (range_size(tail) < known || (is_longer && !heap_any_altered(tail) && heap_purge(tail)))
        state_note_block_absent(page, range_size(tail));
}

static size_t zero_block(size_t page, page_entry head) {
    struct zeroing zeroing = touched_zero_freed(large_pages(page, head));
    state_note_block_absent(page, zeroing.absent);
    return zeroing.written;
}

static enum seal_plan prepare_seal(size_t page, page_entry head) {
    size_t size = large_size(head);
    if (!buffer_reuse_is_expected(size) || ages_is_inherited(page, head))
        return SEAL_DROP;
    if (zero_block(page, head) >= size / 8)
        return buffer_reuse_size_recurs(size) ? SEAL_MOVE : SEAL_KEEP;
    buffer_reuse_note_sparse();
    return SEAL_DROP;
}

/* Under an address limit, an unmapped block is soon replaced by one further up. Our tables then
 * grow by a fiftieth of its size, which counts against the limit for good. */
static void bound_heap_growth(size_t size) {
    size_t allowance = limits_last_allowance();
    if (allowance != SIZE_MAX)
        pacer_hurry(max_size(allowance / size, 1));
}

bool large_free(size_t page, page_entry head) {
    if (!state_begin_free_block(page, head))
        return false;
    size_t size = large_size(head);
    cache.deallocated += size;
    struct range pages = large_pages(page, head);
    exclusions_cancel(pages);
    if (!heap_restore(pages)) /* such pages can serve no other block */
        return true;
    page_entry flags = 0;
    bool is_guarded = guard_table_find(page);
    if (is_guarded && guard_pool_seals(size))
        flags = guard_pool_seal(page, head);
    else if (size >= options.large && STUDY_ALLOWS(unmap))
        flags = seal_block(page, head, prepare_seal(page, head));
    else if (ages_is_inherited(page, head) && heap_purge(pages)) /* zeroing would copy them */
        flags = LARGE_DROPPED;
    else if (STUDY_ALLOWS(zero))
        zero_block(page, head);
    size_t weight = large_weight(page, head | flags);
    state_quarantine_block(page, flags);

    pacer_count_freed(weight, size - weight);
    if (is_guarded)
        guard_room_note_freed(flags);
    if (flags & LARGE_UNMAPPED)
        bound_heap_growth(size);
    if (seal_is_running_short())
        pacer_hurry(seal_limit() / 4);
    throttle_keep_pace();
    return true;
}
