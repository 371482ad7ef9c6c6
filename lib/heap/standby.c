#include "lib/heap/standby.h"

#include "lib/heap/hooks.h"
#include "lib/heap/tags.h"
#include "platform/limits.h"
#include "platform/sys.h"
#include "sweeper/changes.h"
#include "sweeper/evidence.h"

#include <jemalloc/jemalloc.h>
#include <jemalloc/jemalloc_layer.h>

#define MOST_WAITING (16 * MIB)

/* A place holds 0, or a block's offset in the heap, which pins nothing, and these above it. */
#define PAGES_SHIFT 44
#define HAS_WAITED ((uint64_t)1 << 63)
static _Atomic uint64_t places[8];

static atomic_bool has_many_mappings, is_refused;

static size_t size_in(uint64_t place) {
    return ((place & ~HAS_WAITED) >> PAGES_SHIFT) * PAGE;
}

static void *block_in(uint64_t place) {
    return (void *)(heap.base + place % ((uint64_t)1 << PAGES_SHIFT));
}

static struct range pages_of(void *block, size_t size) {
    return heap_pages(heap_offset(block) / PAGE, size / PAGE + 1);
}

/* A block that cannot be mapped anew may have a hole, and is never used again. */
static void give_back(void *block, size_t size) {
    if (heap_replace(pages_of(block, size)))
        jemalloc_layer_release_large(block, jemalloc_layer_purged);
}

size_t standby_size(void) {
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        total += size_in(atomic_load(&places[i]));
    return total;
}

/* Pages that have moved before are lost unless they move again, so the others leave them room. */
static bool has_room(size_t size, bool has_moved) {
    size_t empty = 0;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        size_t waiting = size_in(atomic_load(&places[i]));
        if (waiting == size && !has_moved)
            return false;
        empty += !waiting;
    }
    return empty > (has_moved ? 0 : COUNT_OF(places) / 2) && standby_size() + size <= MOST_WAITING;
}

/* Mapping the old place again would make all its neighbours soft-dirty. */
static bool evidence_allows_moves(void) {
    return !evidence_is_tracking() ||
           (evidence_in_use() == EVIDENCE_USERFAULTFD && tracking_survives_moves());
}

static bool may_move(void) {
    return heap_can_unmap() && !sys_is_emulated() && !tags_are_on() && !atomic_load(&is_refused) &&
           !atomic_load(&has_many_mappings) && evidence_allows_moves();
}

static bool put(void *block, size_t size) {
    uint64_t place = heap_offset(block) | (uint64_t)(size / PAGE) << PAGES_SHIFT;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (atomic_compare_exchange_strong(&places[i], &(uint64_t){0}, place))
            return true;
    return false;
}

bool standby_offer(size_t page, page_entry head) {
    size_t size = large_size(head);
    if (!may_move() || !has_room(size, heap_entry(page + 1) & LARGE_MOVED))
        return false;
    /* The usual arenas would offer free pages, which the move destroys. */
    static atomic_int arena;
    void *next = ms_je_mallocx(size, MALLOCX_TCACHE_NONE | hooks_own_arena(&arena));
    if (!next)
        return false;
    long result = heap_move(large_pages(page, head), pages_of(next, size).start);
    /* The program can now write there without a fault, which a kept plan would take for no change.
     */
    changes_note_mappings();
    if (result < 0 || !evidence_allows_moves() || !put(next, size))
        give_back(next, size);
    if (result == -EPERM || result == -ENOSYS) {
        atomic_store(&is_refused, true);
        return false;
    }
    /* A block that spans several mappings may have moved in part. */
    if (result < 0 && sys_unmap(large_pages(page, head)) < 0)
        atomic_store(&has_many_mappings, true);
    return true;
}

void *standby_take(size_t size) {
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint64_t place = atomic_load(&places[i]);
        if (size_in(place) == size && atomic_compare_exchange_strong(&places[i], &place, 0))
            return block_in(place);
    }
    return NULL;
}

void standby_retire(bool all) {
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint64_t place = atomic_load(&places[i]);
        bool goes = all || (place & HAS_WAITED);
        if (place &&
            atomic_compare_exchange_strong(&places[i], &place, goes ? 0 : place | HAS_WAITED) &&
            goes)
            give_back(block_in(place), size_in(place));
    }
}

/* The kernel does not always merge the mappings again, above all in a forked child. */
void standby_note_mappings(size_t count) {
    atomic_store(&has_many_mappings, count > limits_max_mappings() / 16);
}
