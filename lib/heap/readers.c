#include "lib/heap/readers.h"

#include "lib/base/watch.h"
#include "lib/heap/tags.h"
#include "lib/heap/touched.h"
#include "platform/sys.h"

/* How much of a freed block is scanned where the kernel will not say which pages are in use. */
#define BLIND_LIMIT (64 * MIB)

atomic_bool readers_are_marking;

/* The chunk that each worker is reading, as its address / CHUNK_SIZE, or 0. */
static struct { _Alignas(64) atomic_size_t chunk; } reading[MAX_WORKERS];

void readers_enter(const struct worker *worker, uintptr_t address) {
    atomic_store(&reading[worker->index].chunk, address / CHUNK_SIZE);
    tags_suspend_checks(true);
}

/* Release: the reading is over before the program may take the pages away. */
void readers_leave(const struct worker *worker) {
    tags_suspend_checks(false);
    atomic_store_explicit(&reading[worker->index].chunk, 0, memory_order_release);
}

static bool is_being_read(size_t worker, struct range pages) {
    size_t chunk = atomic_load(&reading[worker].chunk);
    return chunk >= pages.start / CHUNK_SIZE && chunk <= (pages.end - 1) / CHUNK_SIZE;
}

bool readers_wait(struct range pages, uint64_t timeout) {
    const uint64_t nap = 50 * MICROSECOND;
    if (!atomic_load(&readers_are_marking))
        return true;
    for (size_t worker = 0; worker < MAX_WORKERS; worker++) {
        /* Once the worker has moved on, whatever it reads next it reads knowing the flag. */
        size_t chunk = atomic_load(&reading[worker].chunk);
        while (is_being_read(worker, pages) && atomic_load(&reading[worker].chunk) == chunk) {
            if (timeout < nap)
                return false;
            sys_nap(nap);
            timeout -= nap;
        }
    }
    return true;
}

void readers_watch_frees(bool on) {
    size_t usual = watching.plain_free ? 1 : INLINE_FREE_LIMIT;
    __atomic_store_n(&heap.inline_free_limit, on ? 0 : usual, __ATOMIC_SEQ_CST);
}

static void mark_run(void *object, struct range run, enum presence presence) {
    const struct range *whole = object;
    uintptr_t start = max_size(run.start, whole->start), end = min_size(run.end, whole->end);
    if (presence != PAGES_ABSENT)
        scan_memory((const void *)start,
                    min_size(end - start, presence == PAGES_UNKNOWN ? BLIND_LIMIT : SIZE_MAX));
}

/* The fence puts the marks before the zeroing, as in readers_mark_moved. */
void readers_mark_freed(const void *object, size_t size) {
    uintptr_t start = tags_untag((uintptr_t)object);
    struct range whole = {start, start + size};
    if (heap_any_altered(whole))
        return;
    size_t page = sys_page_size();
    if (size < 64 * KIB || tags_are_on())
        scan_object(object, size);
    else
        touched_each((struct range){align_down(start, page), align_up(whole.end, page)}, mark_run,
                     &whole);
    atomic_thread_fence(memory_order_release);
}

void readers_forget(void) {
    readers_watch_frees(false);
    atomic_store(&readers_are_marking, false);
    for (size_t worker = 0; worker < MAX_WORKERS; worker++)
        atomic_store(&reading[worker].chunk, 0);
}
