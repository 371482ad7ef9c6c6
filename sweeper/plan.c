#include "sweeper/plan.h"

#include "platform/limits.h"
#include "platform/mounts.h"
#include "platform/sandbox.h"
#include "platform/sys.h"
#include "sweeper/alias.h"
#include "sweeper/exclusions.h"
#include "sweeper/failure.h"
#include "sweeper/residency.h"
#include "sweeper/tracking.h"

/* Less of the heap than this is not worth a system call of its own. */
#define UNUSED_STEP MIB

struct planner {
    struct plan *plan;
    const struct mapping *mapping;
    enum chunk_kind kind;
    bool written_only;
    bool has_hugetlb;
    bool relied_on_no_swap;
    struct range regions[REGION_MAX_COUNT], exclusions[MAX_EXCLUSIONS];
    size_t region_count, exclusion_count;
};

void plan_create(struct plan *plan) {
    alias_create();
    list_create(&plan->mappings, GIB);
    list_create(&plan->chunks, MIB);
}

static struct mapping *mapping_at(const struct plan *plan, size_t index) {
    return (struct mapping *)plan->mappings.region.base + index;
}

/* Ordinary shared memory is on the first file system that the kernel makes. */
static bool may_be_hugetlb(const struct mapping *mapping) {
    return mapping->nameless && mapping->file_system != 1 &&
           range_size(mapping->range) % (64 * KIB) == 0;
}

/* Details tell a device from memory, and spare us mappings that the program never wrote to. A small
 * one that cannot be a device is cheaper to read than to ask about. */
static bool needs_details(const struct plan *plan, const struct mapping *mapping) {
    if (mapping->device)
        return false;
    size_t size = range_size(mapping->range);
    if (mapping->shared && mapping->in_memory)
        return limits_swap_in_use() || may_be_hugetlb(mapping);
    if (mapping->shared)
        return size > MIB || mapping->writable || !mapping->readable || mapping->ring ||
               mounts_is_in_memory(mapping->file_system);
    return !plan->pagemap.can_scan && !mapping->writable && size > 4 * GIB;
}

static bool list(struct plan *plan, bool detailed) {
    long result = maps_list(&plan->mappings, detailed);
    return result == 0 || failure_raise("cannot list the mappings from /proc", result);
}

bool plan_list_mappings(struct plan *plan) {
    if (plan->pagemap.descriptor < 0)
        return list(plan, true);
    if (!list(plan, false))
        return false;
    for (size_t i = 0; i < plan->mappings.count; i++)
        if (needs_details(plan, mapping_at(plan, i)))
            return list(plan, true);
    return true;
}

/* For the address just past a run of pages in the current mapping. */
static bool may_be_hole(const struct planner *planner, uintptr_t address) {
    const struct mapping *mapping = planner->mapping;
    if (address == mapping->range.end &&
        ++mapping == mapping_at(planner->plan, planner->plan->mappings.count))
        return false;
    return range_holds(mapping->range, address) && (mapping->shared || mapping->device);
}

static void add_chunks(struct planner *planner, struct range range) {
    while (range.start < range.end) {
        struct plan *plan = planner->plan;
        struct chunk *chunk = list_append(&plan->chunks, sizeof *chunk);
        if (!chunk && plan->chunks.count && plan->when_full) {
            plan->when_full();
            plan->chunks.count = 0;
            continue;
        }
        if (!chunk) {
            failure_raise("cannot get memory for the sweep", -ENOMEM);
            return;
        }
        uintptr_t end = planner->kind == CHUNK_SPARSE
                            ? range.end
                            : min_size(align_up(range.start + 1, CHUNK_SIZE), range.end);
        *chunk = (struct chunk){{range.start, end},
                                planner->kind,
                                end == range.end && may_be_hole(planner, end),
                                false};
        range.start = end;
    }
}

static void add_range(void *context, struct range range) {
    struct planner *planner = context;
    for (size_t i = 0; i < planner->exclusion_count; i++) {
        struct range excluded = planner->exclusions[i];
        add_chunks(planner, (struct range){range.start, min_size(range.end, excluded.start)});
        range.start = max_size(range.start, excluded.end);
    }
    add_chunks(planner, range);
}

/* To mincore, a page in swap looks like a hole. */
static bool find_resident(struct planner *planner, struct range range, range_fn *visit) {
    if (planner->mapping->hugetlb || (planner->mapping->has_swap && limits_swap_in_use()))
        return false;
    planner->relied_on_no_swap = true;
    return pagemap_find_resident(range, visit, planner) == 0;
}

/* A short run is cheaper to read than to ask about. */
static void add_unprotected(void *context, struct range range) {
    struct planner *planner = context;
    if (range_size(range) < CHUNK_SIZE / 4 ||
        residency_find(&planner->plan->pagemap, range, add_range, planner) < 0)
        add_range(planner, range);
}

/* Each way of finding the pages falls back to one that finds more. */
static void add_private(struct planner *planner, struct range range) {
    const struct mapping *mapping = planner->mapping;
    /* Soft-dirty bits are not kept for hugetlb pages, which always belong to a file. */
    bool is_tracked = !(mapping->file && planner->has_hugetlb);
    if (planner->written_only && is_tracked &&
        tracking_find_written(range, add_range, planner) == 0)
        return;
    const struct pagemap *pagemap = &planner->plan->pagemap;
    if (planner->kind == CHUNK_HEAP && planner->plan->written_heap_only &&
        pagemap_find(pagemap, PAGEMAP_UNPROTECTED, range, add_unprotected, planner) == 0)
        return;
    enum pagemap_query query = mapping->file ? PAGEMAP_COPIED : PAGEMAP_TOUCHED;
    long result = planner->kind == CHUNK_HEAP
                      ? residency_find(pagemap, range, add_range, planner)
                      : pagemap_find(pagemap, query, range, add_range, planner);
    if (result < 0 && !find_resident(planner, range, add_range))
        add_range(planner, range);
}

/* If the process may not open the file for writing, as after a change of user, the kernel calls
 * every page resident. */
static void add_resident_memory(void *context, struct range run) {
    struct planner *planner = context;
    if (range_size(run) == range_size(planner->mapping->range) && !planner->mapping->nameless &&
        SYS(geteuid) != 0)
        planner->kind = CHUNK_SPARSE;
    add_range(planner, run);
}

static void note_size(void *size, struct range run) {
    *(size_t *)size += range_size(run);
}

static bool is_wholly_mapped(const struct planner *planner, struct range range) {
    size_t present = 0;
    return pagemap_find(&planner->plan->pagemap, PAGEMAP_PRESENT, range, note_size, &present) ==
               0 &&
           present == range_size(range);
}

/* Reading a hole of shared memory would allocate it. An emulator cannot show them. */
static void add_shared_memory(struct planner *planner, struct range range) {
    if (sys_is_emulated() || (sandbox_inherited() && is_wholly_mapped(planner, range))) {
        add_range(planner, range);
    } else if (!find_resident(planner, range, add_resident_memory)) {
        planner->kind = CHUNK_SPARSE;
        add_range(planner, range);
    }
}

/* A page that the disk cannot deliver looks like the end, and resident ones may follow it. */
static void add_shared_file(struct planner *planner, struct range range) {
    uintptr_t end = alias_end_of_file(workers_leader(), range);
    add_range(planner, (struct range){range.start, end});
    if (end < range.end && range.end - end <= GIB)
        pagemap_find_resident((struct range){end, range.end}, add_range, planner);
}

/* Other processes and other mappings write to these pages too, unseen by write tracking. */
static void add_shared(struct planner *planner, struct range range) {
    const struct mapping *mapping = planner->mapping;
    planner->kind = mapping->ring ? CHUNK_OTHER : CHUNK_SHARED;
    if (mapping->secret) {
        failure_raise("cannot read memfd_secret memory", 0);
    } else if (mapping->ring) {
        /* Most map all their pages at once. Reading the others may make the kernel create them. */
        if (pagemap_find(&planner->plan->pagemap, PAGEMAP_PRESENT, range, add_range, planner) < 0)
            add_range(planner, range);
    } else if (mapping->in_memory || mapping->hugetlb ||
               mounts_is_in_memory(mapping->file_system)) {
        add_shared_memory(planner, range);
    } else {
        add_shared_file(planner, range);
    }
}

/* Plans the part of *rest that lies before `owned`, cuts that and `owned` off, and returns the part
 * that was inside `owned`. */
static struct range cut(struct planner *planner, struct range *rest, struct range owned) {
    struct range inside = {max_size(rest->start, owned.start), min_size(rest->end, owned.end)};
    if (inside.start >= inside.end)
        return (struct range){0, 0};
    planner->kind = CHUNK_OTHER;
    if (rest->start < inside.start)
        add_private(planner, (struct range){rest->start, inside.start});
    rest->start = inside.end;
    return inside;
}

/* The kernel is slow to walk page tables that have been emptied. */
static void add_heap(struct planner *planner, struct range range) {
    bool (*is_unused)(struct range) = planner->plan->is_unused;
    struct range used = {range.start, range.start};
    for (uintptr_t at = range.start, end; at < range.end; at = end) {
        end = min_size(align_up(at + 1, UNUSED_STEP), range.end);
        if (!is_unused || !is_unused((struct range){at, end})) {
            used.end = end;
            continue;
        }
        if (range_size(used))
            add_private(planner, used);
        used = (struct range){end, end};
    }
    if (range_size(used))
        add_private(planner, used);
}

/* The kernel merges neighbouring mappings, so ours are told apart by address. */
static void add_anonymous(struct planner *planner, struct range rest) {
    for (size_t i = 0; i < planner->region_count; i++)
        cut(planner, &rest, planner->regions[i]);
    for (size_t i = 0; i < planner->plan->heap_count; i++) {
        struct range inside = cut(planner, &rest, planner->plan->heap[i]);
        planner->kind = planner->mapping->readable ? CHUNK_HEAP : CHUNK_PROTECTED_HEAP;
        add_heap(planner, inside);
    }
    planner->kind = CHUNK_OTHER;
    if (rest.start < rest.end)
        add_private(planner, rest);
}

static void add_mapping(struct planner *planner, const struct mapping *mapping) {
    planner->mapping = mapping;
    planner->kind = CHUNK_OTHER;
    if (mapping->device || !(mapping->shared ? mapping->may_write : mapping->has_copies))
        return;
    if (mapping->shared)
        add_shared(planner, mapping->range);
    else if (mapping->file)
        add_private(planner, mapping->range);
    else
        add_anonymous(planner, mapping->range);
}

/* Pages may have gone to swap after the listing showed none there, and before mincore looked. */
static void add_newly_swapped(struct planner *planner) {
    struct plan *plan = planner->plan;
    if (!list(plan, true))
        return;
    for (size_t i = 0; i < plan->mappings.count; i++) {
        const struct mapping *mapping = mapping_at(plan, i);
        if (mapping->has_swap && (mapping->shared || plan->pagemap.descriptor < 0))
            add_mapping(planner, mapping);
    }
}

void plan_make_chunks(struct plan *plan, bool written_only) {
    struct planner planner = {.plan = plan, .written_only = written_only};
    planner.has_hugetlb = written_only && maps_have_hugetlb_pages();
    planner.region_count = region_list(planner.regions);
    planner.exclusion_count = exclusions_list(planner.exclusions);
    plan->chunks.count = 0;
    for (size_t i = 0; i < plan->mappings.count; i++)
        add_mapping(&planner, mapping_at(plan, i));
    if (planner.relied_on_no_swap && limits_swap_in_use())
        add_newly_swapped(&planner);
}
