#include "sweeper/tracking.h"

#include "platform/file.h"
#include "platform/probe.h"
#include "platform/sys.h"
#include "platform/text.h"
#include "sweeper/changes.h"
#include "sweeper/descriptors.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>

/* Older headers lack these two. */
enum { FEATURE_UNPOPULATED = 1 << 13, FEATURE_ASYNCHRONOUS = 1 << 15 };

const char *const tracking_names[] = {"auto", "userfaultfd", "soft-dirty", "rescan", NULL};

static enum tracking method = TRACKING_RESCAN;
static long userfault = -1;
static uint64_t moves_at_first_use = UINT64_MAX;
static atomic_bool avoid_userfault;

/* A self-test that ran to its end is not repeated. */
static enum { UNTESTED, WORKS, BROKEN } verdicts[TRACKING_COUNT];

/* Two pages for the self-test. The second is also written after each clearing of the soft-dirty
 * bits, so it is clean only if someone else has cleared them. */
static struct region test_pages;

void tracking_create(void) {
    region_create(&test_pages, 2 * sys_page_size());
    region_grow(&test_pages, test_pages.capacity);
}

enum tracking tracking_method(void) {
    return method;
}

static const char *open_userfault(const struct pagemap *pagemap) {
    if (!pagemap->can_scan || pagemap->descriptor < 0)
        return "userfaultfd needs Linux 6.7";
    if (atomic_load(&avoid_userfault))
        return "the program uses userfaultfd itself";
    moves_at_first_use = min_size(moves_at_first_use, changes_move_count());
    /* User-mode-only needs no privilege; asynchronous protection serves the kernel's writes too. */
    if (probe_is_safe(PROBE_USERFAULTFD))
        userfault = SYS(userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    struct uffdio_api api = {UFFD_API, FEATURE_UNPOPULATED | FEATURE_ASYNCHRONOUS, 0};
    return userfault >= 0 && SYS(ioctl, userfault, UFFDIO_API, &api) == 0
               ? NULL
               : "userfaultfd is refused, as by a seccomp filter";
}

bool tracking_survives_moves(void) {
    return sys_is_at_least(6, 13);
}

bool tracking_enrol(struct range range) {
    if (changes_move_count() != moves_at_first_use && !tracking_survives_moves())
        return false;
    struct uffdio_register request = {{range.start, range_size(range)}, UFFDIO_REGISTER_MODE_WP, 0};
    return SYS(ioctl, userfault, UFFDIO_REGISTER, &request) == 0;
}

static long note_always(void *is_always, const char *line) {
    *(bool *)is_always = strstr(line, "[always]") != NULL;
    return 1;
}

/* A write would split a protected huge page. That is acceptable only for those that the kernel has
 * made unasked. */
static bool may_split_huge_pages(void) {
    static bool is_known, is_always;
    if (!is_known)
        file_each_line("/sys/kernel/mm/transparent_hugepage/enabled", note_always, &is_always);
    is_known = true;
    return is_always && !changes_has_advice(ADVISED_HUGE_PAGES);
}

static void ignore_range(void *context, struct range range) {
    (void)context, (void)range;
}

void tracking_protect(const struct pagemap *pagemap, struct range range, bool untouched_too) {
    enum pagemap_query query = may_split_huge_pages() ? PAGEMAP_PROTECT : PAGEMAP_PROTECT_SMALL;
    pagemap_find(pagemap, untouched_too ? PAGEMAP_PROTECT_ALL : query, range, ignore_range, NULL);
}

static void protect(const struct pagemap *pagemap, struct range range) {
    if (tracking_enrol(range))
        tracking_protect(pagemap, range, false);
}

static volatile char *test_page(size_t index) {
    return test_pages.base + index * sys_page_size();
}

bool tracking_clear_soft_dirty(void) {
    long file = file_open(AT_FDCWD, "/proc/thread-self/clear_refs", O_WRONLY);
    bool cleared = file >= 0 && SYS(write, file, "4", 1) == 1;
    file_close(file);
    *test_page(1) = 1;
    return cleared;
}

bool tracking_owns_soft_dirty(const struct pagemap *pagemap) {
    return pagemap_is_soft_dirty(pagemap, (uintptr_t)test_page(1));
}

long tracking_find_written(const struct pagemap *pagemap, struct range range, bool of_file,
                           range_fn *visit, void *context) {
    if (method == TRACKING_SOFT_DIRTY)
        return pagemap_find(pagemap, PAGEMAP_SOFT_DIRTY, range, visit, context);
    if (method != TRACKING_USERFAULTFD)
        return -ENOSYS;
    return pagemap_find(pagemap, of_file ? PAGEMAP_COPIED_UNPROTECTED : PAGEMAP_TOUCHED_UNPROTECTED,
                        range, visit, context);
}

static void note_range(void *found, struct range range) {
    *(struct range *)found = range;
}

/* Of two pages, exactly the one that is written must be reported. A kernel without soft-dirty bits
 * accepts every request and calls each page clean. */
static bool passes_self_test(const struct pagemap *pagemap) {
    if (verdicts[method] != UNTESTED || !atomic_load(&test_pages.size))
        return verdicts[method] == WORKS;
    struct range both = {(uintptr_t)test_page(0), (uintptr_t)test_page(2)}, found = {0, 0};
    *test_page(0) = *test_page(1) = 1;
    if (method == TRACKING_USERFAULTFD)
        protect(pagemap, both);
    else if (!tracking_clear_soft_dirty())
        return false;
    *test_page(1) = 2;
    if (tracking_find_written(pagemap, both, false, note_range, &found) < 0)
        return false;
    verdicts[method] = found.start == (uintptr_t)test_page(1) ? WORKS : BROKEN;
    return verdicts[method] == WORKS;
}

static const char *set_up(enum tracking attempt, const struct pagemap *pagemap) {
    method = attempt;
    const char *obstacle = attempt == TRACKING_USERFAULTFD ? open_userfault(pagemap) : NULL;
    if (!obstacle && (pagemap->descriptor < 0 || !passes_self_test(pagemap)))
        obstacle = attempt == TRACKING_USERFAULTFD ? "userfaultfd fails its test"
                                                   : "soft-dirty bits fail their test";
    if (obstacle)
        tracking_end();
    return obstacle;
}

static bool begin(enum tracking attempt, const struct pagemap *pagemap,
                  const struct list *mappings) {
    if (set_up(attempt, pagemap))
        return false;
    if (attempt == TRACKING_SOFT_DIRTY)
        return tracking_clear_soft_dirty();
    const struct mapping *all = (const struct mapping *)mappings->region.base;
    for (size_t i = 0; i < mappings->count; i++)
        if (!all[i].shared && !all[i].device && (all[i].writable || !all[i].file) &&
            !region_holds(all[i].range.start))
            protect(pagemap, all[i].range);
    return true;
}

enum tracking tracking_begin(enum tracking wanted, const struct pagemap *pagemap,
                             const struct list *mappings) {
    for (enum tracking attempt = TRACKING_USERFAULTFD; attempt < TRACKING_RESCAN; attempt++)
        if ((wanted == TRACKING_AUTO || wanted == attempt) && begin(attempt, pagemap, mappings))
            return attempt;
    return method = TRACKING_RESCAN;
}

static long refuse_clear_refs(const struct descriptor *descriptor) {
    return strstr(descriptor->target, "/clear_refs") ? -EBUSY : 0;
}

/* Clearing the bits under a collector of the program's would make it miss writes. */
const char *tracking_prepare(enum tracking attempt, const struct pagemap *pagemap) {
    if (attempt == TRACKING_SOFT_DIRTY &&
        (!tracking_owns_soft_dirty(pagemap) || descriptors_each(refuse_clear_refs) < 0))
        return "soft-dirty bits are missing, or in other use";
    return set_up(attempt, pagemap);
}

/* Drivers need not count the pages that they pin, and io_uring does not for a privileged program.
 */
static long refuse_if_it_may_pin(const struct descriptor *descriptor) {
    static const char *const suspects[] = {"/dev/", "anon_inode:[io_uring", "anon_inode:[vfio",
                                           NULL};
    static const char *const harmless[] = {
        "/dev/null",    "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty",  "/dev/pt",
        "/dev/console", "/dev/shm/", "/dev/kmsg",   "/dev/autofs",  "/dev/full", NULL};
    return text_starts_with_any(descriptor->target, suspects) &&
                   !text_starts_with_any(descriptor->target, harmless)
               ? -EBUSY
               : 0;
}

const char *tracking_find_bypass(void) {
    uint64_t pinned = 0;
    if (file_read_number("/proc/thread-self/status", "VmPin:", 10, &pinned) < 0 || pinned ||
        descriptors_each(refuse_if_it_may_pin) < 0)
        return "io_uring or a device may write to pinned pages";
    return NULL;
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
