#include "sweeper/shared.h"

#include "platform/limits.h"
#include "platform/mounts.h"
#include "platform/sandbox.h"
#include "platform/sys.h"
#include "sweeper/alias.h"
#include "sweeper/changes.h"
#include "sweeper/failure.h"
#include "sweeper/tracking.h"

/* A smaller mapping is read even if no wrapper has seen it writable, in case the program does
 * without libc. */
#define TRUSTED_SIZE (16 * MIB)

/* Tracking takes a page table for every 2 MiB, so a larger mapping must be in use to some degree.
 */
#define ALWAYS_TRACKED_SIZE (256 * MIB)
#define TRACKED_SHARE 64

/* Ordinary shared memory is on the first file system that the kernel makes. */
static bool may_be_hugetlb(const struct mapping *mapping) {
    return mapping->nameless && mapping->file_system != 1 &&
           range_size(mapping->range) % (64 * KIB) == 0;
}

/* A small mapping that cannot be a device, nor have holes, is cheaper to read than to ask about. */
bool shared_needs_details(const struct mapping *mapping) {
    if (mapping->in_memory)
        return limits_swap_in_use() || may_be_hugetlb(mapping);
    return range_size(mapping->range) > MIB || mapping->writable || !mapping->readable ||
           mapping->ring || mounts_is_in_memory(mapping->file_system);
}

static void add_through_alias(void *context, struct range range) {
    struct shared_search *search = context;
    search->add(search->context, CHUNK_SHARED, range);
}

static void add_in_place(void *context, struct range range) {
    struct shared_search *search = context;
    search->add(search->context, CHUNK_SHARED_IN_PLACE, range);
}

static size_t bytes_mapped(const struct pagemap *pagemap, struct range range) {
    return pagemap_count(pagemap, PAGEMAP_PRESENT, range);
}

static bool may_be_untrue(const struct mapping *mapping, struct range resident) {
    return range_size(resident) == range_size(mapping->range) &&
           !alias_trusts_mincore(workers_leader(), mapping);
}

static void add_resident_memory(void *context, struct range run) {
    struct shared_search *search = context;
    search->add(search->context, may_be_untrue(search->mapping, run) ? CHUNK_SPARSE : CHUNK_SHARED,
                run);
}

/* An emulator cannot show the holes. To mincore, a page in swap looks like one, and so does a
 * hugetlb page that is not mapped here. */
static void find_in_memory(struct shared_search *search, struct range range) {
    const struct mapping *mapping = search->mapping;
    if (sys_is_emulated() ||
        (sandbox_inherited() && bytes_mapped(search->pagemap, range) == range_size(range))) {
        add_through_alias(search, range);
        return;
    }
    bool can_ask = !mapping->hugetlb && !(mapping->has_swap && limits_swap_in_use());
    search->relied_on_no_swap |= can_ask;
    if (!can_ask || pagemap_find_resident(range, add_resident_memory, search) < 0)
        search->add(search->context, CHUNK_SPARSE, range);
}

static void add_resident_file(void *context, struct range run) {
    struct shared_search *search = context;
    if (may_be_untrue(search->mapping, run))
        run.end = alias_end_of_file(workers_leader(), run);
    add_through_alias(search, run);
}

static void find_in_file(struct shared_search *search, struct range range) {
    if (!search->from_disk && !sys_is_emulated() &&
        pagemap_find_resident(range, add_resident_file, search) == 0)
        return;
    uintptr_t end = alias_end_of_file(workers_leader(), range);
    add_through_alias(search, (struct range){range.start, end});
    /* A page that the disk cannot deliver looks like the end, and resident ones may follow it. */
    if (end < range.end && range.end - end <= GIB)
        pagemap_find_resident((struct range){end, range.end}, add_through_alias, search);
}

static bool is_in_memory(const struct mapping *mapping) {
    return mapping->in_memory || mapping->hugetlb || mounts_is_in_memory(mapping->file_system);
}

static void find_data(struct shared_search *search, struct range range) {
    const struct mapping *mapping = search->mapping;
    if (mapping->secret) {
        failure_raise("cannot read memfd_secret memory", 0);
    } else if (mapping->ring) {
        /* Most map all their pages at once. Reading the others may make the kernel create them. */
        if (pagemap_find(search->pagemap, PAGEMAP_PRESENT, range, add_in_place, search) < 0)
            add_in_place(search, range);
    } else if (is_in_memory(mapping)) {
        find_in_memory(search, range);
    } else {
        find_in_file(search, range);
    }
}

bool shared_may_start_with_hole(const struct pagemap *pagemap, const struct mapping *mapping) {
    struct range page = {mapping->range.start, mapping->range.start + sys_page_size()};
    return !bytes_mapped(pagemap, page) &&
           (mapping->ring || (is_in_memory(mapping) && !pagemap_count_resident(page)));
}

void shared_find_all(struct shared_search *search) {
    find_data(search, search->mapping->range);
}

/* A page that was written and then reclaimed is no longer mapped, but still unprotected. */
static void add_unprotected(void *context, struct range run) {
    struct shared_search *search = context;
    if (bytes_mapped(search->pagemap, run) == range_size(run)) {
        add_in_place(search, run);
        return;
    }
    bool from_disk = search->from_disk;
    search->from_disk = true;
    find_data(search, run);
    search->from_disk = from_disk;
}

/* Without tracking, the evidence is that the process has never needed the page. */
void shared_find_written(struct shared_search *search, bool may_be_hugetlb) {
    const struct mapping *mapping = search->mapping;
    struct range range = mapping->range;
    if (mapping->writable)
        changes_note_shared(range, true);
    else if (range_size(range) > TRUSTED_SIZE && !mapping->ring && !changes_was_writable(range))
        return;
    if (tracking_method() == TRACKING_USERFAULTFD &&
        pagemap_find(search->pagemap, PAGEMAP_UNPROTECTED, range, add_unprotected, search) == 0)
        return;
    /* The kernel writes to a ring without the page tables. */
    bool has_bits = tracking_method() == TRACKING_SOFT_DIRTY && !may_be_hugetlb && !mapping->ring;
    if (mapping->secret ||
        pagemap_find(search->pagemap, has_bits ? PAGEMAP_PRESENT_SOFT_DIRTY : PAGEMAP_PRESENT,
                     range, add_in_place, search) < 0)
        find_data(search, range);
}

void shared_protect(const struct pagemap *pagemap, const struct mapping *mapping) {
    size_t size = range_size(mapping->range);
    if (mapping->writable && !mapping->ring && !mapping->secret &&
        (size <= ALWAYS_TRACKED_SIZE ||
         bytes_mapped(pagemap, mapping->range) >= size / TRACKED_SHARE) &&
        tracking_enrol(mapping->range))
        tracking_protect(pagemap, mapping->range, true);
}
