#include "sweeper/tracking.h"

#include "platform/file.h"
#include "platform/sandbox.h"
#include "platform/sys.h"
#include "platform/text.h"
#include "sweeper/descriptors.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

/* Older headers lack these two. */
enum { FEATURE_UNPOPULATED = 1 << 13, FEATURE_ASYNCHRONOUS = 1 << 15 };

const char *const tracking_names[] = {"auto", "userfaultfd", "soft-dirty", "rescan", NULL};

static enum tracking method = TRACKING_RESCAN;
static const struct pagemap *pages;
static long userfault = -1;
static atomic_bool avoid_userfault;

/* A self-test that ran to its end is not repeated. */
static enum { UNTESTED, WORKS, BROKEN } verdicts[TRACKING_COUNT];
static struct region test_pages;

void tracking_create(void) {
    region_create(&test_pages, 2 * sys_page_size());
}

static void ignore_range(void *context, struct range range) {
    (void)context, (void)range;
}

static bool open_userfault(void) {
    if (!pages->can_scan || sandbox_inherited() || atomic_load(&avoid_userfault))
        return false;
    /* User-mode-only needs no privilege; asynchronous protection serves the kernel's writes too. */
    userfault = SYS(userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    struct uffdio_api api = {UFFD_API, FEATURE_UNPOPULATED | FEATURE_ASYNCHRONOUS, 0};
    return userfault >= 0 && SYS(ioctl, userfault, UFFDIO_API, &api) == 0;
}

/* Whatever these fail to register or protect counts as written. */
static bool enrol(struct range range) {
    struct uffdio_register request = {{range.start, range_size(range)}, UFFDIO_REGISTER_MODE_WP, 0};
    return SYS(ioctl, userfault, UFFDIO_REGISTER, &request) == 0;
}

void tracking_protect(struct range range) {
    pagemap_find(pages, PAGEMAP_PROTECT, range, ignore_range, NULL);
}

static void protect(struct range range) {
    if (enrol(range))
        tracking_protect(range);
}

static bool clear_soft_dirty(void) {
    long file = file_open(AT_FDCWD, "/proc/thread-self/clear_refs", O_WRONLY);
    bool cleared = file >= 0 && SYS(write, file, "4", 1) == 1;
    file_close(file);
    return cleared;
}

struct search {
    range_fn *visit;
    void *context;
    long result;
};

static void visit_touched(void *context, struct range range) {
    struct search *search = context;
    long result = pagemap_find(pages, PAGEMAP_COPIED, range, search->visit, search->context);
    search->result = result < 0 ? result : search->result;
}

long tracking_find_written(struct range range, range_fn *visit, void *context) {
    if (method == TRACKING_SOFT_DIRTY)
        return pagemap_find(pages, PAGEMAP_SOFT_DIRTY, range, visit, context);
    if (method != TRACKING_USERFAULTFD)
        return -ENOSYS;
    struct search search = {visit, context, 0};
    long result = pagemap_find(pages, PAGEMAP_UNPROTECTED, range, visit_touched, &search);
    return result < 0 ? result : search.result;
}

static void note_range(void *found, struct range range) {
    *(struct range *)found = range;
}

/* Of two pages, exactly the one that is written must be reported. A kernel without soft-dirty bits
 * accepts every request and calls each page clean. */
static bool passes_self_test(void) {
    size_t page_size = sys_page_size();
    if (verdicts[method] != UNTESTED || !region_grow(&test_pages, 2 * page_size))
        return verdicts[method] == WORKS;
    volatile char *bytes = test_pages.base;
    struct range both = {(uintptr_t)bytes, (uintptr_t)bytes + 2 * page_size}, found = {0, 0};
    bytes[0] = bytes[page_size] = 1;
    if (method == TRACKING_USERFAULTFD)
        protect(both);
    else if (!clear_soft_dirty())
        return false;
    bytes[page_size] = 2;
    if (tracking_find_written(both, note_range, &found) < 0)
        return false;
    verdicts[method] = found.start == both.start + page_size ? WORKS : BROKEN;
    return verdicts[method] == WORKS;
}

static bool begin(enum tracking attempt, const struct list *mappings) {
    method = attempt;
    if (method == TRACKING_SOFT_DIRTY)
        return pages->descriptor >= 0 && passes_self_test() && clear_soft_dirty();
    if (!open_userfault() || !passes_self_test()) {
        tracking_end();
        return false;
    }
    const struct mapping *all = (const struct mapping *)mappings->region.base;
    for (size_t i = 0; i < mappings->count; i++)
        if (!all[i].shared && !all[i].device && (all[i].writable || !all[i].file) &&
            !region_holds(all[i].range.start))
            protect(all[i].range);
    return true;
}

enum tracking tracking_begin(enum tracking wanted, const struct pagemap *pagemap,
                             const struct list *mappings) {
    pages = pagemap;
    for (enum tracking attempt = TRACKING_USERFAULTFD; attempt < TRACKING_RESCAN; attempt++)
        if ((wanted == TRACKING_AUTO || wanted == attempt) && begin(attempt, mappings))
            return attempt;
    return method = TRACKING_RESCAN;
}

bool tracking_keep(const struct pagemap *pagemap, const struct range *ranges, size_t count) {
    pages = pagemap;
    method = TRACKING_USERFAULTFD;
    if (userfault < 0 && (!open_userfault() || !passes_self_test()))
        return false;
    for (size_t i = 0; i < count; i++)
        enrol(ranges[i]);
    return true;
}

/* Drivers need not count the pages that they pin, and io_uring does not for a privileged program.
 */
static long refuse_if_it_may_pin(const struct descriptor *descriptor) {
    static const char *const suspects[] = {"/dev/", "anon_inode:[io_uring", "anon_inode:[vfio",
                                           NULL};
    static const char *const harmless[] = {"/dev/null",    "/dev/zero", "/dev/random",
                                           "/dev/urandom", "/dev/tty",  "/dev/pt",
                                           "/dev/console", "/dev/shm/", NULL};
    return text_starts_with_any(descriptor->target, suspects) &&
                   !text_starts_with_any(descriptor->target, harmless)
               ? -EBUSY
               : 0;
}

bool tracking_can_be_bypassed(void) {
    uint64_t pinned = 0;
    return file_read_number("/proc/thread-self/status", "VmPin:", 10, &pinned) < 0 || pinned ||
           descriptors_each(refuse_if_it_may_pin) < 0;
}

/* Closing the descriptor lifts the protection. */
void tracking_end(void) {
    file_close(userfault);
    tracking_forget();
}

void tracking_avoid_userfaultfd(void) {
    atomic_store(&avoid_userfault, true);
}

bool tracking_avoids_userfaultfd(void) {
    return atomic_load(&avoid_userfault);
}

void tracking_forget(void) {
    userfault = -1;
    method = TRACKING_RESCAN;
}
