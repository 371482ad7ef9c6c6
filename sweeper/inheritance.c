#include "sweeper/inheritance.h"

#include "platform/file.h"
#include "platform/region.h"
#include "platform/sys.h"
#include "platform/usage.h"
#include "sweeper/changes.h"

/* A fork write-protects this page, so that the next write to it faults. */
static struct region witness;
static bool is_child;
static enum { UNTESTED, WORKS, BROKEN } verdict;

void inheritance_create(void) {
    region_create(&witness, 2 * sys_page_size());
    region_grow(&witness, witness.capacity);
}

static bool write_faults(size_t page) {
    uint64_t before = usage_faults(true);
    ((volatile char *)witness.base)[page * sys_page_size()]++;
    return usage_faults(true) != before;
}

void inheritance_begin(void) {
    is_child = atomic_load(&witness.size) != 0;
    if (is_child)
        ++*(volatile char *)witness.base;
}

bool inheritance_exists(void) {
    return is_child;
}

/* The first write to a page must be counted as a fault, and must make the page exclusive. */
static bool passes_self_test(const struct pagemap *pagemap) {
    uintptr_t page = (uintptr_t)witness.base + sys_page_size();
    struct range pages = {page, page + sys_page_size()};
    return sys_advise(pages, MADV_DONTNEED) == 0 && write_faults(1) &&
           pagemap_count(pagemap, PAGEMAP_EXCLUSIVE, pages);
}

/* KSM makes written pages shared again. The file came with Linux 5.19, and before any way of asking
 * for that but madvise. */
static bool may_have_merged_pages(void) {
    uint64_t merged = 0;
    file_read_number("/proc/self/ksm_merging_pages", "", 10, &merged);
    return merged || changes_has_advice(ADVISED_MERGING);
}

const char *inheritance_find_obstacle(const struct pagemap *pagemap) {
    if (verdict == UNTESTED && pagemap->descriptor >= 0)
        verdict = passes_self_test(pagemap) ? WORKS : BROKEN;
    if (verdict != WORKS || !usage_faults(false))
        return "the kernel does not show which pages are inherited";
    return may_have_merged_pages() ? "KSM merges pages" : NULL;
}

bool inheritance_take_second_fork(void) {
    return write_faults(0);
}

struct search {
    const struct pagemap *pagemap;
    range_fn *visit;
    void *context;
    long result;
};

static void search_touched(void *context, struct range touched) {
    struct search *search = context;
    long result =
        pagemap_find(search->pagemap, PAGEMAP_EXCLUSIVE, touched, search->visit, search->context);
    search->result = result < 0 ? result : search->result;
}

long inheritance_find_written(const struct pagemap *pagemap, struct range range, bool is_sparse,
                              range_fn *visit, void *context) {
    if (!is_sparse || !pagemap->can_scan)
        return pagemap_find(pagemap, PAGEMAP_EXCLUSIVE, range, visit, context);
    struct search search = {pagemap, visit, context, 0};
    long result = pagemap_find(pagemap, PAGEMAP_TOUCHED, range, search_touched, &search);
    return result < 0 ? result : search.result;
}
