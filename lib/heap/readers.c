#include "lib/heap/readers.h"

#include "lib/base/watch.h"
#include "lib/heap/tags.h"
#include "platform/probe.h"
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

/* Reading the untouched pages of a large block would fault each of them in. */
static void mark_used_pages(const char *block, size_t size) {
    size_t page = sys_page_size();
    const char *start = block - (uintptr_t)block % page, *end = block + size;
    unsigned char resident[256] = {0};
    for (const char *at = start; at < end; at += sizeof resident * page) {
        size_t count = min_size(align_up((size_t)(end - at), page) / page, sizeof resident);
        bool is_known = probe_is_known_safe(PROBE_MINCORE) && !sys_is_emulated() &&
                        SYS(mincore, at, count * page, resident) == 0;
        if (!is_known && (size_t)(at - start) >= BLIND_LIMIT)
            return;
        for (size_t first = 0, next; first < count; first = next + 1) {
            for (next = first; next < count && (!is_known || (resident[next] & 1));)
                next++;
            const char *from = first == 0 && at < block ? block : at + first * page;
            scan_memory(from,
                        excess(min_size((size_t)(at + next * page), (size_t)end), (size_t)from));
        }
    }
}

/* The fence puts the marks before the zeroing, as in readers_mark_moved. */
void readers_mark_freed(const void *object, size_t size) {
    uintptr_t start = cpu_untag((uintptr_t)object);
    if (heap_any_altered((struct range){start, start + size}))
        return;
    if (size < 256 * KIB || tags_are_on())
        scan_object(object, size);
    else
        mark_used_pages(object, size);
    atomic_thread_fence(memory_order_release);
}

void readers_forget(void) {
    readers_watch_frees(false);
    atomic_store(&readers_are_marking, false);
    for (size_t worker = 0; worker < MAX_WORKERS; worker++)
        atomic_store(&reading[worker].chunk, 0);
}
