#include "lib/heap/aliases.h"

#include "lib/base/report.h"
#include "platform/region.h"
#include "platform/sys.h"
#include "sweeper/plan.h"
#include "sweeper/shadow.h"

#define WINDOW ((size_t)1 << CHECK_WINDOW_SHIFT)

struct aliases aliases;

static struct region bytes;
static struct region shared_units; /* a flag for each */

static _Noreturn void die(const char *what) {
    report_line("--tags: cannot map %s; it needs 20 TiB of address space and vm.overcommit_memory "
                "below 2",
                what);
    for (;;)
        SYS(exit_group, 127);
}

static atomic_bool *shared_flag(size_t offset) {
    return (atomic_bool *)shared_units.base + offset / ALIASES_UNIT;
}

bool aliases_hold(uintptr_t address) {
    size_t offset = address - aliases.base;
    return offset / ALIASES_UNIT < atomic_load(&shared_units.size) &&
           atomic_load(shared_flag(offset));
}

/* A core dump would fill every hole, so only the heap's own view goes there. */
static uintptr_t map_memory(void) {
    long address = SYS(mmap, 0, ALIASES_CAPACITY, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address < 0)
        return 0;
    sys_advise((struct range){address, address + ALIASES_CAPACITY}, MADV_DONTDUMP);
    return (uintptr_t)address;
}

/* An old size of 0 asks for a second mapping of the same pages. */
static bool map_again(uintptr_t from, struct range to) {
    return SYS(mremap, from, 0, range_size(to), MREMAP_MAYMOVE | MREMAP_FIXED, to.start) >= 0;
}

static bool map_in_heap(struct range range) {
    if (!map_again(range.start + WINDOW, range))
        return false;
    sys_advise(range, MADV_DODUMP);
    return true;
}

static bool map_in_windows(uintptr_t memory) {
    for (size_t tag = 1; tag < CHECK_WINDOW_COUNT; tag++) {
        uintptr_t start = aliases.base + tag * WINDOW;
        if (!map_again(memory, (struct range){start, start + ALIASES_CAPACITY}))
            return false;
    }
    aliases_discard(memory);
    return true;
}

/* The windows are reserved whole, since checks take all that lies there for the heap. */
void aliases_create(uintptr_t heap_base) {
    aliases.base = heap_base;
    const struct range windows = {(CHECK_FIRST_WINDOW + 1) * WINDOW,
                                  (CHECK_FIRST_WINDOW + CHECK_WINDOW_COUNT) * WINDOW};
    long reserved = SYS(mmap, windows.start, range_size(windows), PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    uintptr_t memory = map_memory();
    if (reserved != (long)windows.start || !memory || !map_in_windows(memory))
        die("the heap for each tag");
    region_create(&shared_units, ALIASES_CAPACITY / ALIASES_UNIT);
    region_create_over(&bytes, CHECK_INLINE_OFFSET + aliases.base % WINDOW / CHECK_TAG_SCALE,
                       ALIASES_CAPACITY / CHECK_TAG_SCALE);
    aliases.bytes = (unsigned char *)bytes.base;
    aliases.byte_count = &bytes.size;
    shadow_ignore_bits(ALIASES_TAG_BITS);
    plan_know_aliases(windows, aliases_hold);
}

bool aliases_grow(size_t heap_size) {
    return region_grow(&bytes, heap_size / CHECK_TAG_SCALE) &&
           region_grow(&shared_units, align_up(heap_size, ALIASES_UNIT) / ALIASES_UNIT);
}

static void set_shared(struct range range, bool is_shared) {
    for (uintptr_t at = range.start; at < range.end; at += ALIASES_UNIT)
        atomic_store(shared_flag(at - aliases.base), is_shared);
}

/* The flags come first, so that no sweep takes the mapping for one of the program's. */
bool aliases_share(struct range range) {
    set_shared(range, true);
    if (map_in_heap(range))
        return true;
    set_shared(range, false);
    return false;
}

/* The first run of shared units from an offset on, as offsets; an empty one if there is none. */
static struct range next_shared(size_t offset) {
    size_t size = min_size(atomic_load(&shared_units.size) * ALIASES_UNIT, ALIASES_CAPACITY);
    while (offset < size && !aliases_hold(aliases.base + offset))
        offset += ALIASES_UNIT;
    struct range run = {offset, offset};
    while (run.end < size && aliases_hold(aliases.base + run.end))
        run.end += ALIASES_UNIT;
    return run;
}

static void copy_pages(uintptr_t copy, struct range offsets, bool (*is_needed)(size_t page)) {
    for (size_t offset = offsets.start; offset < offsets.end; offset += PAGE) {
        size_t run = offset;
        while (offset < offsets.end && is_needed(offset / PAGE))
            offset += PAGE;
        if (run == offset)
            continue;
        sys_advise((struct range){copy + run, copy + offset}, MADV_POPULATE_WRITE);
        memcpy((void *)(copy + run), (const void *)(aliases.base + run), offset - run);
    }
}

uintptr_t aliases_copy(bool (*is_needed)(size_t page)) {
    uintptr_t copy = map_memory();
    for (struct range run = next_shared(0); copy && range_size(run); run = next_shared(run.end))
        copy_pages(copy, run, is_needed);
    return copy;
}

void aliases_adopt(uintptr_t copy) {
    bool is_mapped = copy && map_in_windows(copy);
    for (struct range run = next_shared(0); is_mapped && range_size(run);
         run = next_shared(run.end))
        is_mapped = map_in_heap((struct range){aliases.base + run.start, aliases.base + run.end});
    if (!is_mapped)
        die("a copy of the heap for fork");
}

void aliases_discard(uintptr_t copy) {
    if (copy)
        sys_unmap((struct range){copy, copy + ALIASES_CAPACITY});
}
