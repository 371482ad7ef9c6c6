#include "sweeper/protection.h"

#include "sweeper/changes.h"
#include "sweeper/evidence.h"
#include "sweeper/failure.h"
#include "sweeper/shared.h"

static void enrol_mappings(const struct plan *plan) {
    bool has_hugetlb = maps_have_hugetlb_pages();
    for (size_t i = 0; i < plan->mappings.count; i++) {
        const struct mapping *mapping = plan_mapping(plan, i);
        if (mapping->device || (mapping->file && has_hugetlb) || region_holds(mapping->range.start))
            continue;
        if (mapping->shared)
            shared_protect(&plan->pagemap, mapping);
        else if (mapping->writable || (mapping->readable && !mapping->file))
            tracking_enrol(mapping->range);
    }
}

/* One call may span a gap outside the heap, where all that is touched is to be protected. */
static void protect_chunks(const struct plan *plan, bool (*is_busy)(const struct chunk *chunk)) {
    struct range run = {0, 0};
    bool run_is_heap = false;
    for (size_t i = 0; i < plan->chunks.count; i++) {
        const struct chunk *chunk = plan_chunk(plan, i);
        bool is_heap = chunk->kind != CHUNK_OTHER;
        if (is_heap && is_busy(chunk))
            continue;
        size_t gap = chunk->range.start - run.end;
        if (range_size(run) && gap > (is_heap || run_is_heap ? 0 : 16 * MIB)) {
            tracking_protect(&plan->pagemap, run, false);
            run = (struct range){0, 0};
        }
        run = (struct range){range_size(run) ? run.start : chunk->range.start, chunk->range.end};
        run_is_heap = is_heap;
    }
    if (range_size(run))
        tracking_protect(&plan->pagemap, run, false);
}

/* Whatever goes wrong leaves pages unprotected, and those count as written. */
static void protect_written(struct plan *plan, bool (*is_busy)(const struct chunk *chunk)) {
    plan->when_full = NULL;
    if (plan_list_mappings(plan, PASS_YOUNG)) {
        enrol_mappings(plan);
        plan_make_private(plan, PASS_YOUNG);
        protect_chunks(plan, is_busy);
    }
    failure_take();
}

bool protection_renew(struct plan *plan, bool (*is_busy)(const struct chunk *chunk)) {
    const char *obstacle = NULL;
    pagemap_open(&plan->pagemap);
    if (evidence_in_use() == EVIDENCE_USERFAULTFD)
        protect_written(plan, is_busy);
    else if (!tracking_owns_soft_dirty(&plan->pagemap) || !tracking_clear_soft_dirty())
        obstacle = "soft-dirty bits are in other use";
    pagemap_close(&plan->pagemap);
    changes_note_mappings();
    if (obstacle)
        evidence_stop_tracking(obstacle);
    return !obstacle;
}

bool protection_confirm(void) {
    const char *obstacle = tracking_find_bypass();
    if (obstacle)
        evidence_stop_tracking(obstacle);
    return !obstacle;
}
