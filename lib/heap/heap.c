#include "lib/heap/heap.h"

#include "lib/base/stats.h"
#include "lib/heap/aliases.h"
#include "platform/region.h"
#include "platform/sys.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

/* Copies of heap.base are all over our own data, so no object may lie there. */
#define FIRST_OFFSET (2 * MIB)

struct heap heap;
struct lock heap_lock;

static struct region page_map, altered_pages, block_epochs, part_epochs, parts;
static int extra_protection;

/* The mapped parts of the heap, as offsets, in order. There is one unless another mapping was in
 * the way or address space was given back. */
static struct range segments[HEAP_MAX_SEGMENTS];
static size_t segment_count;

/* Between 64 and 80 TiB: clear of where the kernel maps and of the addresses that V8 and Go ask
 * for. With the top bit of their fifth byte set, pointers are not imitated by ASCII text. And
 * well away from a multiple of 4 GiB, which is what a stale pointer turns into when a small integer
 * is stored over its lower half. */
static uintptr_t choose_base(void) {
    uint64_t random = ((uintptr_t)&heap >> 12) * 0x9e3779b97f4a7c15;
    SYS(getrandom, &random, sizeof random, GRND_NONBLOCK);
    return 0x408010000000 + (random & 0x0f3f7fe00000 & ~(aliases.are_on ? ALIASES_TAG_BITS : 0));
}

void heap_create(int protection) {
    extra_protection = protection;
    heap.base = choose_base();
    region_set_top(heap.base);
    region_create(&page_map, HEAP_CAPACITY / PAGE * sizeof(page_entry));
    region_create(&altered_pages, HEAP_CAPACITY / PAGE);
    heap.pages = (const _Atomic page_entry *)page_map.base;
    region_create(&block_epochs, HEAP_CAPACITY / PAGE * sizeof(atomic_uint));
    region_create(&part_epochs, HEAP_CAPACITY / PAGE / HEAP_PART_PAGES * sizeof(atomic_uint));
    region_create(&parts, HEAP_CAPACITY / PAGE / HEAP_PART_PAGES * sizeof(atomic_uint));
    heap.parts = (const atomic_uint *)parts.base;
    heap.block_epochs = (atomic_uint *)block_epochs.base;
    heap.part_epochs = (atomic_uint *)part_epochs.base;
    shadow_create(heap.base, HEAP_CAPACITY);
}

static bool protect_fresh(struct range pages) {
    return !extra_protection || sys_protect(pages, PROT_READ | PROT_WRITE | extra_protection) == 0;
}

static bool grow_tables(size_t size) {
    if (size <= heap_size())
        return true;
    size_t part_count = align_up(size / PAGE, HEAP_PART_PAGES) / HEAP_PART_PAGES;
    if (!region_grow(&page_map, size / PAGE * sizeof(page_entry)) ||
        !region_grow(&altered_pages, size / PAGE) ||
        !region_grow(&block_epochs, size / PAGE * sizeof(atomic_uint)) ||
        !region_grow(&part_epochs, part_count * sizeof(atomic_uint)) ||
        !region_grow(&parts, part_count * sizeof(atomic_uint)) || !shadow_grow(size) ||
        (aliases.are_on && !aliases_grow(size)))
        return false;
    atomic_store_explicit(&heap.size, size, memory_order_release);
    return true;
}

/* Puts `count` segments in place of the `removed` ones from `index` on. */
static void splice(size_t index, size_t removed, const struct range *added, size_t count) {
    memmove(&segments[index + count], &segments[index + removed],
            (segment_count - index - removed) * sizeof *segments);
    memcpy(&segments[index], added, count * sizeof *segments);
    segment_count += count - removed;
}

static void add_segment(size_t index, struct range range) {
    size_t removed = 0;
    if (index < segment_count && segments[index].start == range.end)
        range.end = segments[index + removed++].end;
    if (index > 0 && segments[index - 1].end == range.start) {
        range.start = segments[--index].start;
        removed++;
    }
    splice(index, removed, &range, 1);
}

/* Maps the first gap that is large enough, stepping over other people's mappings. */
static size_t map_first_fit(size_t size, size_t alignment, bool shared) {
    size_t start = FIRST_OFFSET, step = max_size(size / 4, 2 * MIB);
    for (size_t index = 0;;) {
        start = align_up(heap.base + start, alignment) - heap.base;
        if (index < segment_count && start + size > segments[index].start) {
            start = max_size(start, segments[index++].end);
            continue;
        }
        if (start + size > HEAP_CAPACITY)
            return 0;
        struct range range = heap_pages(start / PAGE, size / PAGE);
        long result = sys_map(range);
        if (result == -EEXIST) {
            start += step;
            step += step / 8;
        } else if (result == 0 && protect_fresh(range) && grow_tables(start + size) &&
                   (!shared || aliases_share(range))) {
            add_segment(index, (struct range){start, start + size});
            return start;
        } else {
            if (result == 0)
                sys_unmap(range);
            return 0;
        }
    }
}

void *heap_map(size_t size, size_t alignment, bool shared) {
    if (size > HEAP_CAPACITY || alignment > HEAP_CAPACITY)
        return NULL;
    size_t unit = shared ? ALIASES_UNIT : sys_page_size();
    lock_acquire(&heap_lock);
    size_t start = segment_count < HEAP_MAX_SEGMENTS
                       ? map_first_fit(align_up(size, unit), max_size(alignment, unit), shared)
                       : 0;
    lock_release(&heap_lock);
    return start ? (void *)(heap.base + start) : NULL;
}

/* When the list is nearly full, a hole is left unrecorded: that only wastes its addresses. */
void heap_forget(struct range range) {
    size_t start = range.start - heap.base, end = range.end - heap.base;
    lock_acquire(&heap_lock);
    size_t index = 0;
    while (segments[index].end < end)
        index++;
    struct range rest[2];
    size_t count = 0;
    if (segments[index].start < start)
        rest[count++] = (struct range){segments[index].start, start};
    if (end < segments[index].end)
        rest[count++] = (struct range){end, segments[index].end};
    if (count < 2 || segment_count < HEAP_MAX_SEGMENTS / 2)
        splice(index, 1, rest, count);
    lock_release(&heap_lock);
}

bool heap_can_unmap(void) {
    return sys_page_size() == PAGE && !aliases.are_on;
}

void heap_unmap(struct range range) {
    if (sys_unmap(range) == 0)
        heap_forget(range);
}

size_t heap_list_segments(struct range result[HEAP_MAX_SEGMENTS]) {
    lock_acquire(&heap_lock);
    size_t count = segment_count;
    for (size_t i = 0; i < count; i++)
        result[i] = (struct range){heap.base + segments[i].start, heap.base + segments[i].end};
    lock_release(&heap_lock);
    return count;
}

void heap_zero_edges(struct range range) {
    struct range pages = sys_whole_pages(range);
    heap_zero((struct range){range.start, pages.start});
    heap_zero((struct range){pages.end, range.end});
}

bool heap_purge(struct range range) {
    struct range pages = sys_whole_pages(range);
    int advice = aliases_hold(range.start) ? MADV_REMOVE : MADV_DONTNEED;
    if (range_size(pages) && sys_advise(pages, advice) < 0)
        return false;
    heap_zero_edges(range);
    stats_add(STAT_bytes_purged, range_size(pages));
    return true;
}

static bool remap(struct range pages) {
    return sys_remap(pages) == 0 && protect_fresh(pages);
}

bool heap_replace(struct range range) {
    if (!remap(sys_whole_pages(range)))
        return false;
    heap_zero_edges(range);
    return true;
}

long heap_move(struct range from, uintptr_t to) {
    size_t size = range_size(from);
    return SYS(mremap, from.start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

bool heap_refill(struct range range) {
    if (sys_map(range) < 0)
        return false;
    if (protect_fresh(range))
        return true;
    sys_unmap(range);
    return false;
}

bool heap_is_zero(struct range range) {
    typedef uint64_t granule __attribute__((vector_size(GRANULE), may_alias));
    const granule *at = (const granule *)range.start, *end = (const granule *)range.end;
    granule any = {0};
    for (; end - at >= 8 && !(any[0] | any[1]); at += 8)
        any = at[0] | at[1] | at[2] | at[3] | at[4] | at[5] | at[6] | at[7];
    for (; at < end && !(any[0] | any[1]); at++)
        any = *at;
    return !(any[0] | any[1]);
}

size_t heap_zero(struct range range) {
    /* Runs of used pages are cleared together, which memset does faster. */
    uintptr_t run = range.start;
    size_t used = range_size(range);
    for (uintptr_t page = range.start; page < range.end; page += PAGE) {
        if (*(const volatile uint64_t *)page || !heap_is_zero((struct range){page, page + PAGE}))
            continue;
        memset((void *)run, 0, page - run);
        run = page + PAGE;
        used -= PAGE;
    }
    memset((void *)run, 0, range.end - run);
    return used;
}

static atomic_bool *altered_flag(size_t page) {
    return (atomic_bool *)altered_pages.base + page;
}

/* Sequentially consistent, against the scanning thread that announces its chunk and then looks. */
struct range heap_alter(struct range range) {
    range.start = max_size(range.start, heap.base);
    range.end = min_size(range.end, heap.base + heap_size());
    if (range.start >= range.end)
        return (struct range){0, 0};
    atomic_store(&heap.has_altered_pages, true);
    for (uintptr_t at = align_down(range.start, PAGE); at < range.end; at += PAGE)
        atomic_store(altered_flag((at - heap.base) / PAGE), true);
    return range;
}

bool heap_any_altered(struct range range) {
    if (!atomic_load(&heap.has_altered_pages))
        return false;
    for (uintptr_t at = align_down(range.start, PAGE); at < range.end; at += PAGE)
        if (atomic_load(altered_flag((at - heap.base) / PAGE)))
            return true;
    return false;
}

bool heap_restore(struct range range) {
    if (!atomic_load(&heap.has_altered_pages))
        return true;
    struct range pages = sys_whole_pages(range);
    if (!range_size(pages) || !heap_any_altered(pages))
        return true;
    if (!remap(pages))
        return false;
    for (uintptr_t at = pages.start; at < pages.end; at += PAGE)
        atomic_store(altered_flag((at - heap.base) / PAGE), false);
    return true;
}
