#include "sweeper/sweep.h"

#include "sweeper/alias.h"
#include "sweeper/epoll.h"
#include "sweeper/failure.h"
#include "sweeper/reader.h"
#include "sweeper/residency.h"
#include "sweeper/scan.h"
#include "sweeper/shadow.h"
#include "sweeper/sparse.h"
#include "sweeper/world.h"

static struct plan plan;
static const struct sweep_request *current;
static struct sweep_result result;
static bool rescanning;

void sweep_create(size_t heap_capacity) {
    residency_create(heap_capacity);
    plan_create(&plan);
    tracking_create();
    world_create();
}

static struct chunk *chunk_at(size_t index) {
    return (struct chunk *)plan.chunks.region.base + index;
}

/* Returns false if the leader must do it. */
static bool try_to_scan(struct worker *worker, const struct chunk *chunk) {
    switch (chunk->kind) {
    case CHUNK_OTHER:
        return reader_scan_view(
            worker, (struct reader_view){chunk->range, chunk->range.start, chunk->ends_at_hole});
    case CHUNK_SHARED:
        return alias_scan(worker, chunk->range, chunk->ends_at_hole);
    case CHUNK_SPARSE:
        if (worker->index == 0)
            sparse_scan(worker, chunk->range, !current->alone);
        return worker->index == 0;
    default:
        return current->scan_heap(worker, chunk, rescanning);
    }
}

static void scan_chunk(struct worker *worker, size_t index) {
    struct chunk *chunk = chunk_at(index);
    if (failure_is_raised())
        return;
    size_t before = worker->scanned;
    chunk->needs_leader = !try_to_scan(worker, chunk);
    if (chunk->needs_leader)
        worker->scanned = before;
}

static void drain_block(struct worker *worker, size_t block) {
    shadow_drain(block, current->pin, worker);
}

static void drain_marks(void) {
    if (!shadow_needs_leader()) {
        workers_run(shadow_block_count(), drain_block);
        return;
    }
    struct worker *leader = workers_leader();
    for (size_t block = 0; block < shadow_block_count(); block++)
        drain_block(leader, block);
}

static void scan_chunks(void) {
    workers_run(plan.chunks.count, scan_chunk);
    struct worker *leader = workers_leader();
    for (size_t i = 0; i < plan.chunks.count; i++)
        if (chunk_at(i)->needs_leader)
            scan_chunk(leader, i);
}

void sweep_begin(const struct sweep_request *request) {
    current = request;
    result = (struct sweep_result){0};
    plan.heap = request->heap;
    plan.heap_count = request->heap_count;
    plan.is_unused = request->is_unused;
    plan.when_full = scan_chunks;
    workers_leader();
    scan_copy(request->extra_roots, request->extra_roots_size, SCAN_FROM_REGISTERS);
    /* The program's own userfaultfd would be told of reads of missing pages. */
    residency_begin(tracking_avoids_userfaultfd());
    pagemap_open(&plan.pagemap);
}

enum tracking sweep_track(enum tracking wanted) {
    if (!plan_list_mappings(&plan))
        return TRACKING_RESCAN;
    return tracking_begin(wanted, &plan.pagemap, &plan.mappings);
}

size_t sweep_pass(enum pass pass) {
    if (failure_is_raised() || !plan_list_mappings(&plan))
        return 0;
    rescanning = pass == PASS_WRITTEN;
    plan.written_heap_only = pass == PASS_WRITTEN_HEAP;
    plan_make_chunks(&plan, rescanning);
    scan_chunks();
    epoll_scan();
    size_t read = workers_take_scanned();
    result.footprint = rescanning ? result.footprint : read;

    /* A freed object was zeroed, but one that is still pointed to may have been written since. */
    while (shadow_has_marks() && !failure_is_raised())
        drain_marks();
    read += workers_take_scanned();
    result.scanned += read;
    return read;
}

struct sweep_result sweep_end(void) {
    pagemap_close(&plan.pagemap);
    reader_close();
    return result;
}

void sweep_forget(void) {
    failure_take();
    alias_forget();
    reader_forget();
    tracking_forget();
    workers_forget();
    world_forget();
}
