#include "sweeper/sweep.h"

#include "platform/file.h"
#include "platform/sys.h"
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

/* Scans what the last listing shows, and returns the bytes that the chunks came to. */
static size_t scan_all(struct sweep_result *result) {
    plan.when_full = scan_chunks;
    plan_make_chunks(&plan, rescanning);
    scan_chunks();
    epoll_scan();
    size_t footprint = workers_take_scanned();

    /* A freed object was zeroed, but one that is still pointed to may have been written since. */
    while (shadow_has_marks() && !failure_is_raised())
        drain_marks();
    result->scanned += footprint + workers_take_scanned();
    return footprint;
}

/* A fault and a second reading cost several times as much as one reading with every CPU's help. So
 * where that is over in a few milliseconds, tracking pays only if very few pages are written. */
#define SHORT_PAUSE_FOOTPRINT (96 * MIB)
#define FEW_WRITTEN 16 /* one page in this many */
#define SWEEPS_PER_CHECK 16

static unsigned untracked_left;

static void review_tracking(const struct sweep_result *result) {
    if (result->footprint > SHORT_PAUSE_FOOTPRINT)
        untracked_left = 0;
    else if (rescanning && result->scanned - result->footprint > result->footprint / FEW_WRITTEN)
        untracked_left = SWEEPS_PER_CHECK - 1;
}

/* The process may have grown since the last sweep. */
static bool is_still_small(void) {
    uint64_t kib = 0;
    return file_read_number("/proc/thread-self/status", "RssAnon:", 10, &kib) == 0 &&
           kib * KIB <= 2 * SHORT_PAUSE_FOOTPRINT;
}

static void mark_strictly(struct sweep_result *result) {
    result->untracked = current->may_skip_tracking && untracked_left && is_still_small();
    untracked_left -= result->untracked;
    enum tracking tracking = tracking_begin(result->untracked ? TRACKING_RESCAN : current->tracking,
                                            &plan.pagemap, &plan.mappings);
    /* Listed again, for what was mapped and written before tracking began. */
    if (tracking != TRACKING_RESCAN && plan_list_mappings(&plan)) {
        result->footprint = scan_all(result);
        rescanning = true;
    }
    if (!failure_is_raised()) {
        uint64_t start = sys_now();
        if (world_stop(current->stop_timeout) && plan_list_mappings(&plan)) {
            workers_invite_stopped(true);
            size_t footprint = scan_all(result);
            workers_invite_stopped(false);
            result->footprint = rescanning ? result->footprint : footprint;
        }
        world_resume();
        result->pause = sys_now() - start;
        result->tracking = tracking;
    }
    tracking_end();
    review_tracking(result);
}

struct sweep_result sweep_mark(const struct sweep_request *request) {
    struct sweep_result result = {0};
    current = request;
    rescanning = false;
    plan.heap = request->heap;
    plan.heap_count = request->heap_count;
    plan.is_unused = request->is_unused;
    plan.written_heap_only = request->written_heap_only;
    workers_leader();
    scan_copy(request->extra_roots, request->extra_roots_size, SCAN_FROM_REGISTERS);

    /* The program's own userfaultfd would be told of reads of missing pages. */
    residency_begin(tracking_avoids_userfaultfd());
    pagemap_open(&plan.pagemap);
    if (plan_list_mappings(&plan)) {
        if (request->strict && !request->alone)
            mark_strictly(&result);
        else
            result.footprint = scan_all(&result);
    }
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
