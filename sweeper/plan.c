#include "sweeper/plan.h"

#include "platform/file.h"
#include "platform/limits.h"
#include "platform/sys.h"
#include "sweeper/alias.h"
#include "sweeper/changes.h"
#include "sweeper/evidence.h"
#include "sweeper/exclusions.h"
#include "sweeper/failure.h"
#include "sweeper/residency.h"
#include "sweeper/scan.h"
#include "sweeper/shadow.h"
#include "sweeper/shared.h"

#include <string.h>
#include <sys/mman.h>

/* Less of the heap than this is not worth a system call of its own. */
#define UNUSED_STEP MIB

/* A larger mapping is likely to be a reservation. */
#define DENSE_SIZE (4 * MIB)

struct planner {
    struct plan *plan;
    enum pass_kind pass;
    const struct mapping *mapping; /* the last, where neighbours are planned together */
    enum chunk_kind kind;
    bool relied_on_no_swap;
    struct range regions[REGION_MAX_COUNT], exclusions[MAX_EXCLUSIONS];
    size_t region_count, exclusion_count;
};

static struct range aliases;
static bool (*is_shared_heap)(uintptr_t address);

void plan_know_aliases(struct range range, bool (*holds)(uintptr_t address)) {
    aliases = range;
    is_shared_heap = holds;
}

void plan_create(struct plan *plan) {
    alias_create();
    list_create(&plan->mappings, GIB);
    list_create(&plan->chunks, 16 * MIB);
}

/* Details tell a device from memory, and spare us mappings that the program never wrote to. */
static bool needs_details(const struct plan *plan, const struct mapping *mapping,
                          enum pass_kind kind) {
    if (mapping->device)
        return false;
    if (mapping->shared)
        return kind != PASS_YOUNG && shared_needs_details(mapping);
    return !plan->pagemap.can_scan && !mapping->writable && range_size(mapping->range) > 4 * GIB;
}

static bool list(struct plan *plan, bool detailed) {
    plan->is_kept = false;
    long result = maps_list(&plan->mappings, detailed);
    for (size_t i = 0; is_shared_heap && i < plan->mappings.count; i++) {
        struct mapping *mapping = plan_mapping(plan, i);
        if (range_holds(aliases, mapping->range.start) ||
            (mapping->shared && is_shared_heap(mapping->range.start)))
            *mapping = (struct mapping){.range = mapping->range, .device = true};
    }
    return result == 0 || failure_raise("cannot list the mappings from /proc", result);
}

bool plan_list_mappings(struct plan *plan, enum pass_kind kind) {
    if (plan->pagemap.descriptor < 0)
        return list(plan, true);
    if (!list(plan, false))
        return false;
    for (size_t i = 0; i < plan->mappings.count; i++)
        if (needs_details(plan, plan_mapping(plan, i), kind))
            return list(plan, true);
    return true;
}

/* For the address just past a run of pages in the current mapping. Only an unaligned pointer can
 * reach there. */
static bool may_be_hole(const struct planner *planner, uintptr_t address) {
    const struct mapping *mapping = planner->mapping, *next = mapping + 1;
    if (!scan_is_unaligned() || address < mapping->range.end)
        return mapping->shared;
    if (next == plan_mapping(planner->plan, planner->plan->mappings.count) ||
        next->range.start != address)
        return false;
    return next->device ||
           (next->shared && shared_may_start_with_hole(&planner->plan->pagemap, next));
}

/* Scattered pages of the heap share a chunk, so that they too are read side by side. */
static bool extend_last_chunk(const struct planner *planner, struct range range) {
    const struct plan *plan = planner->plan;
    struct chunk *last = plan->chunks.count ? plan_chunk(plan, plan->chunks.count - 1) : NULL;
    if (!last || planner->kind != CHUNK_HEAP || last->kind != CHUNK_HEAP || scan_is_unaligned() ||
        range.start < last->range.end ||
        last->range.start / CHUNK_SIZE != range.start / CHUNK_SIZE ||
        (last->range.start | last->range.end | range.start) % PAGE)
        return false;
    last->skipped |= ((uint64_t)1 << (range.start - last->range.start) / PAGE) -
                     ((uint64_t)1 << range_size(last->range) / PAGE);
    last->range.end = range.end;
    return true;
}

static void add_chunks(struct planner *planner, struct range range) {
    while (range.start < range.end) {
        struct plan *plan = planner->plan;
        uintptr_t end = planner->kind == CHUNK_SPARSE
                            ? range.end
                            : min_size(align_up(range.start + 1, CHUNK_SIZE), range.end);
        if (extend_last_chunk(planner, (struct range){range.start, end})) {
            range.start = end;
            continue;
        }
        struct chunk *chunk = list_append(&plan->chunks, sizeof *chunk);
        if (!chunk && plan->chunks.count && plan->when_full) {
            plan->when_full();
            plan->chunks.count = 0;
            plan->is_kept = false;
            continue;
        }
        if (!chunk) {
            failure_raise("cannot get memory for the sweep", -ENOMEM);
            return;
        }
        *chunk = (struct chunk){.range = {range.start, end},
                                .kind = planner->kind,
                                .ends_at_hole = end == range.end && may_be_hole(planner, end)};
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

/* A short run is cheaper to read than to ask about. */
static void add_unprotected(void *context, struct range range) {
    struct planner *planner = context;
    if (range_size(range) < CHUNK_SIZE / 4 ||
        residency_find(&planner->plan->pagemap, range, add_range, planner) < 0)
        add_range(planner, range);
}

static bool add_written(struct planner *planner, struct range range) {
    const struct pagemap *pagemap = &planner->plan->pagemap;
    bool is_heap = planner->kind == CHUNK_HEAP;
    /* Soft-dirty bits are not kept for hugetlb pages, which always belong to a file. */
    if (planner->mapping->file && planner->plan->has_hugetlb)
        return false;
    /* That question is answered fastest, and suits memory with few untouched pages. */
    if (is_heap && evidence_in_use() == EVIDENCE_USERFAULTFD &&
        pagemap_find(pagemap, PAGEMAP_UNPROTECTED, range, add_unprotected, planner) == 0)
        return true;
    return evidence_find_written(pagemap, planner->mapping, range,
                                 !is_heap && range_size(range) > DENSE_SIZE, add_range,
                                 planner) == 0;
}

/* To mincore, a page in swap looks untouched. */
static bool add_resident(struct planner *planner, struct range range) {
    if (planner->mapping->has_swap && limits_swap_in_use())
        return false;
    planner->relied_on_no_swap = true;
    return pagemap_find_resident(range, add_range, planner) == 0;
}

/* Each way of finding the pages falls back to one that finds more. */
static void add_private(struct planner *planner, struct range range) {
    if (planner->pass != PASS_WHOLE && add_written(planner, range))
        return;
    const struct pagemap *pagemap = &planner->plan->pagemap;
    enum pagemap_query query = planner->mapping->file ? PAGEMAP_COPIED : PAGEMAP_TOUCHED;
    long result = planner->kind == CHUNK_HEAP
                      ? residency_find(pagemap, range, add_range, planner)
                      : pagemap_find(pagemap, query, range, add_range, planner);
    if (result < 0 && !add_resident(planner, range))
        add_range(planner, range);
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

/* The kernel is slow to walk page tables that have been emptied. A plan that is kept must have
 * those parts too, since the program can use their pages again without a fault. */
static void add_heap(struct planner *planner, struct range range) {
    bool (*is_unused)(struct range) = planner->pass == PASS_YOUNG ? NULL : planner->plan->is_unused;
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
        /* Only a fresh listing shows whether these pages have gained or lost read access. */
        if (range_size(inside) && !planner->mapping->writable)
            planner->plan->is_kept = false;
        add_heap(planner, inside);
    }
    planner->kind = CHUNK_OTHER;
    if (rest.start < rest.end)
        add_private(planner, rest);
}

static bool is_plain(const struct plan *plan, const struct mapping *mapping) {
    bool in_heap = plan->heap_count && mapping->range.end > plan->heap[0].start &&
                   mapping->range.start < plan->heap[plan->heap_count - 1].end;
    return !mapping->file && !mapping->device && mapping->has_copies && !in_heap;
}

/* The stacks of many threads, and their guards, take one question between them. Returns how many
 * mappings it has dealt with. */
static size_t add_private_mappings(struct planner *planner, size_t index) {
    const struct plan *plan = planner->plan;
    const struct mapping *first = plan_mapping(plan, index), *last = first;
    while (plan->pagemap.descriptor >= 0 && last + 1 < plan_mapping(plan, plan->mappings.count) &&
           last->range.end == last[1].range.start && is_plain(plan, last) &&
           is_plain(plan, last + 1))
        last++;
    planner->mapping = last;
    planner->kind = CHUNK_OTHER;
    if (!first->shared && !first->device && first->has_copies)
        (first->file ? add_private
                     : add_anonymous)(planner, (struct range){first->range.start, last->range.end});
    /* No page table of this mapping shows what was written through another. */
    if (first->device && is_shared_heap && is_shared_heap(first->range.start)) {
        planner->kind = CHUNK_HEAP;
        add_range(planner, first->range);
    }
    return (size_t)(last - first) + 1;
}

static void add_shared_range(void *context, enum chunk_kind kind, struct range range) {
    struct planner *planner = context;
    planner->kind = kind;
    add_range(planner, range);
}

static void add_shared(struct planner *planner, const struct mapping *mapping) {
    if (!mapping->shared || mapping->device || !mapping->may_write)
        return;
    planner->mapping = mapping;
    struct shared_search search = {&planner->plan->pagemap, mapping, planner->plan->from_disk,
                                   add_shared_range,        planner, false};
    if (planner->pass == PASS_YOUNG)
        shared_find_written(&search, planner->plan->has_hugetlb);
    else
        shared_find_all(&search);
    planner->relied_on_no_swap |= search.relied_on_no_swap;
}

/* Pages may have gone to swap after the listing showed none there, and before mincore looked. */
static void add_newly_swapped(struct planner *planner) {
    struct plan *plan = planner->plan;
    if (!list(plan, true))
        return;
    for (size_t i = 0; i < plan->mappings.count; i++) {
        if (plan_mapping(plan, i)->has_swap)
            add_shared(planner, plan_mapping(plan, i));
        if (plan_mapping(plan, i)->has_swap && plan->pagemap.descriptor < 0)
            add_private_mappings(planner, i);
    }
}

static void begin(struct planner *planner, struct plan *plan, enum pass_kind kind) {
    planner->plan = plan;
    planner->pass = kind;
    if (!plan->is_kept)
        plan->has_hugetlb =
            kind != PASS_WHOLE && evidence_in_use() != EVIDENCE_NONE && maps_have_hugetlb_pages();
    planner->relied_on_no_swap = false;
    planner->region_count = region_list(planner->regions);
    planner->exclusion_count = exclusions_list(planner->exclusions);
}

static void add_all_private(struct planner *planner) {
    struct plan *plan = planner->plan;
    plan->chunks.count = 0;
    for (size_t i = 0; i < plan->mappings.count;)
        i += add_private_mappings(planner, i);
    plan->private_chunks = plan->chunks.count;
}

void plan_make_private(struct plan *plan, enum pass_kind kind) {
    struct planner planner;
    begin(&planner, plan, kind);
    add_all_private(&planner);
}

/* khugepaged makes pages writable without a fault, and only the whole machine counts that. Returns
 * false if a sign cannot be read. */
static bool read_signs(struct plan_signs *signs) {
    *signs = (struct plan_signs){.faults = usage_faults(false), .calls = changes_count()};
    return signs->faults && usage_read(&signs->usage) &&
           file_read_number("/sys/kernel/mm/transparent_hugepage/khugepaged/pages_collapsed", "",
                            10, &signs->collapses) == 0;
}

static bool is_mapped(struct range range) {
    return SYS(msync, range.start, range_size(range), MS_ASYNC) == 0;
}

/* An mremap that no wrapper sees changes none of the signs, but leaves a gap. One question serves
 * each run of neighbours. */
static bool is_still_in_place(const struct plan *plan) {
    struct range run = {0, 0};
    for (size_t i = 0; i < plan->mappings.count; i++) {
        const struct mapping *mapping = plan_mapping(plan, i);
        if (mapping->device)
            continue;
        if (mapping->range.start != run.end) {
            if (range_size(run) && !is_mapped(run))
                return false;
            run.start = mapping->range.start;
        }
        run.end = mapping->range.end;
    }
    return is_mapped(run);
}

static void survey(struct plan *plan) {
    plan->shared_size = 0;
    plan->has_devices = false;
    for (size_t i = 0; i < plan->mappings.count; i++) {
        const struct mapping *mapping = plan_mapping(plan, i);
        plan->has_devices |= mapping->device && mapping->file;
        if (mapping->shared && !mapping->device && mapping->may_write)
            plan->shared_size += range_size(mapping->range);
    }
}

/* `signs` is NULL if the plan is not to be kept. */
static void make(struct plan *plan, enum pass_kind kind, bool is_current,
                 const struct plan_signs *signs) {
    if (!is_current && !plan_list_mappings(plan, kind))
        return;
    struct planner planner;
    begin(&planner, plan, kind);
    if (is_current) {
        plan->chunks.count = plan->private_chunks;
    } else {
        plan->is_kept = signs && plan->pagemap.descriptor >= 0;
        if (signs)
            plan->signs = *signs;
        survey(plan);
        add_all_private(&planner);
    }
    /* Shared pages are always asked about, since a stale answer could lead into a hole. */
    for (size_t i = 0; plan->shared_size && i < plan->mappings.count; i++)
        add_shared(&planner, plan_mapping(plan, i));
    if (planner.relied_on_no_swap && limits_swap_in_use())
        add_newly_swapped(&planner);
    plan->is_kept &= !failure_is_raised();
}

bool plan_make(struct plan *plan, enum pass_kind kind) {
    struct plan_signs signs;
    bool can_keep = kind == PASS_YOUNG && read_signs(&signs);
    bool is_current = can_keep && plan->is_kept && !memcmp(&signs, &plan->signs, sizeof signs) &&
                      is_still_in_place(plan);
    if (is_current && !plan->shared_size) {
        plan->chunks.count = plan->private_chunks;
        return true;
    }
    pagemap_open(&plan->pagemap);
    make(plan, kind, is_current && plan->pagemap.descriptor >= 0, can_keep ? &signs : NULL);
    pagemap_close(&plan->pagemap);
    return is_current;
}
