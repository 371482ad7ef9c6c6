#include "lib/diagnose/writes.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/base/watch.h"
#include "lib/diagnose/describe.h"
#include "lib/diagnose/misuse.h"
#include "lib/heap/state.h"
#include "lib/sweep/candidates.h"

#define MAX_REPORTS 20

/* Addresses are offsets here, which pin nothing. */
static struct finding {
    atomic_bool is_due; /* set last, and cleared by the thread that writes the report */
    size_t object, usable_size, first, last;
    struct origin origin;
} findings[MAX_REPORTS];
static atomic_bool any_due;

static void examine(uintptr_t address) {
    struct object object = object_containing(address);
    struct range written = object_extent(&object);
    if (heap_any_altered(written) || heap_is_zero(written) || !state_note_reported(&object))
        return;
    uint64_t number = stats_add(STAT_writes_after_free, 1);
    if (number > MAX_REPORTS || options.on_error == ON_ERROR_IGNORE)
        return;
    while (range_size(written) > 1 && !*(const volatile char *)written.start)
        written.start++;
    while (range_size(written) > 1 && !*(const volatile char *)(written.end - 1))
        written.end--;
    struct finding *finding = &findings[number - 1];
    finding->object = object.start - heap.base;
    finding->usable_size = object.size;
    finding->first = written.start - heap.base;
    finding->last = written.end - 1 - heap.base;
    finding->origin = history_origin(&object);
    atomic_store(&finding->is_due, true);
    atomic_store(&any_due, true);
}

/* Neighbours are looked at together first. */
static void on_releasing(uintptr_t first, size_t size, uint64_t objects, bool zeroed) {
    while (zeroed && objects) {
        struct range run = range_take_run(&objects, first, size);
        for (bool clean = heap_is_zero(run); !clean && run.start < run.end; run.start += size)
            examine(run.start);
    }
}

static size_t examine_pinned(size_t page, page_entry entry) {
    uintptr_t start = heap.base + page * PAGE;
    if (!is_slab(entry) && (entry & LARGE_PINNED) && !(entry & (LARGE_SEALED | LARGE_DROPPED)))
        examine(start);
    for (size_t group = 0; group < slab_class(entry)->groups; group++)
        for (uint64_t left = slab_objects_with(entry, group, PINNED_BIT);
             left && heap_entry(page) == entry; left &= left - 1)
            examine(start + (64 * group + (size_t)__builtin_ctzll(left)) * slab_class(entry)->size);
    return 0;
}

static void on_marked(bool good) {
    (void)good;
    candidates_walk(examine_pinned);
}

static void describe_write(struct text *message, const struct finding *finding) {
    size_t size = finding->last - finding->first + 1;
    text_add(message, "write after free, to %zu byte%s at 0x%zx", size, size == 1 ? "" : "s",
             (size_t)heap.base + finding->first);
}

static void write_finding(struct text *report, void *argument) {
    const struct finding *finding = argument;
    char buffer[96];
    struct text message = text_start(buffer, sizeof buffer);
    describe_write(&message, finding);
    log_open(report, "write-after-free", buffer);
    describe_object(report, heap.base + finding->first, heap.base + finding->object,
                    finding->usable_size);
    log_number(report, "bytes", finding->last - finding->first + 1);
    describe_origin(report, finding->origin);
    log_close(report);
}

static void report_findings(void) {
    if (!atomic_load(&any_due) || !atomic_exchange(&any_due, false))
        return;
    for (struct finding *finding = findings; finding < findings + MAX_REPORTS; finding++) {
        if (!atomic_exchange(&finding->is_due, false))
            continue;
        if (!describe_run(write_finding, finding)) {
            char buffer[96];
            struct text message = text_start(buffer, sizeof buffer);
            describe_write(&message, finding);
            report_briefly("write-after-free", buffer);
        }
        if (options.on_error == ON_ERROR_ABORT)
            misuse_abort();
    }
}

static void forget(void) {
    for (size_t i = 0; i < MAX_REPORTS; i++)
        atomic_store(&findings[i].is_due, false);
}

void writes_start(void) {
    static const struct watcher watcher = {.releasing = on_releasing,
                                           .after_marking = on_marked,
                                           .report = report_findings,
                                           .forget = forget};
    watch_add(&watcher);
}
