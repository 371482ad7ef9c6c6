#include "lib/wrap/memory.h"

#include "lib/entry/export.h"
#include "lib/heap/heap.h"
#include "lib/heap/readers.h"
#include "lib/sweep/leader.h"
#include "lib/wrap/next.h"
#include "platform/cpu.h"
#include "platform/sys.h"
#include "sweeper/alias.h"
#include "sweeper/exclusions.h"

#include <stdarg.h>
#include <sys/mman.h>

static struct range pages_at(long address, long size) {
    uintptr_t start = cpu_untag((uintptr_t)address);
    return (struct range){start, start + align_up((size_t)size, sys_page_size())};
}

static void alter(long address, long size) {
    struct range range = heap_alter(pages_at(address, size));
    if (range.end) {
        leader_notice_fork();
        readers_wait(range, FOREVER);
    }
}

/* The rest leave pages readable, here and in a child, and do no harm to the block's next user. */
static bool advice_alters(long advice) {
    return advice == MADV_DONTFORK || advice == MADV_WIPEONFORK || advice >= MADV_HWPOISON;
}

void wrap_memory_announce(long number, const long arguments[6]) {
    if (number == SYS_mprotect || number == SYS_pkey_mprotect || number == SYS_munmap ||
        number == SYS_mremap || (number == SYS_mmap && (arguments[3] & MAP_FIXED)) ||
        (number == SYS_madvise && advice_alters(arguments[2])))
        alter(arguments[0], arguments[1]);
    if (number == SYS_mremap && (arguments[3] & MREMAP_FIXED))
        alter(arguments[4], arguments[2]);
    if (number == SYS_munmap || number == SYS_mremap)
        exclusions_cancel(pages_at(arguments[0], arguments[1]));
}

/* Whatever was excluded at these addresses is gone, even if we did not see it go. */
static void *note_new_mapping(void *address, size_t size) {
    if (address != MAP_FAILED)
        exclusions_cancel(pages_at((long)address, (long)size));
    return address;
}

#define ANNOUNCE(name, address, size, c, d, e)                                                     \
    wrap_memory_announce(SYS_##name, (const long[6]){(long)(address), (long)(size), (long)(c),     \
                                                     (long)(d), (long)(e)})

EXPORT int mprotect(void *address, size_t size, int protection) {
    ANNOUNCE(mprotect, address, size, 0, 0, 0);
    return NEXT(mprotect)(address, size, protection);
}

EXPORT int pkey_mprotect(void *address, size_t size, int protection, int key) {
    ANNOUNCE(pkey_mprotect, address, size, 0, 0, 0);
    return NEXT(pkey_mprotect)(address, size, protection, key);
}

EXPORT int madvise(void *address, size_t size, int advice) {
    ANNOUNCE(madvise, address, size, advice, 0, 0);
    return NEXT(madvise)(address, size, advice);
}

EXPORT int munmap(void *address, size_t size) {
    ANNOUNCE(munmap, address, size, 0, 0, 0);
    int result = NEXT(munmap)(address, size);
    alias_wait(pages_at((long)address, (long)size));
    return result;
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    ANNOUNCE(mmap, address, size, 0, flags, 0);
    return note_new_mapping(NEXT(mmap)(address, size, protection, flags, file, offset), size);
}

EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int file, off_t offset)
    __attribute__((alias("mmap")));

EXPORT void *mremap(void *address, size_t size, size_t new_size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    ANNOUNCE(mremap, address, size, new_size, flags, target);
    return note_new_mapping(NEXT(mremap)(address, size, new_size, flags, target), new_size);
}
