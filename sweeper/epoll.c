#include "sweeper/epoll.h"

#include "platform/file.h"
#include "platform/region.h"
#include "platform/sys.h"
#include "platform/tasks.h"
#include "platform/text.h"
#include "sweeper/descriptors.h"
#include "sweeper/failure.h"
#include "sweeper/scan.h"
#include "sweeper/shadow.h"

#include <string.h>

/* What is logged stays pinned until the kernel is asked again, which is done once the log has this
 * many entries, or a few for each descriptor if that is more. */
#define SHORT_LOG ((size_t)1024)
#define ENTRIES_PER_DESCRIPTOR 4
#define DESCRIPTOR_COST (5 * MICROSECOND)

static struct list answer;
static bool answer_is_incomplete;
static size_t descriptor_count;

/* A thread takes an index, and then that entry if it is zero. An index past the end is lost. */
static struct region notes;
static atomic_size_t log_count;

static size_t log_capacity(void) {
    return atomic_load(&notes.size) / sizeof(uint64_t);
}

static size_t long_log(void) {
    return max_size(SHORT_LOG, ENTRIES_PER_DESCRIPTOR * descriptor_count);
}

void epoll_create_tables(void) {
    list_create(&answer, GIB);
    region_create(&notes, GIB);
    region_grow(&notes, 16 * SHORT_LOG * sizeof(uint64_t));
}

/* Descriptor numbers and indices are common, and point to nothing. */
static bool may_point(uint64_t data) {
    return (data & ADDRESS_MASK) >= shadow.base;
}

void epoll_note(uint64_t data) {
    if (!notes.base || !may_point(data))
        return;
    for (size_t index; (index = atomic_fetch_add(&log_count, 1)) < log_capacity();) {
        uint64_t empty = 0;
        if (atomic_compare_exchange_strong((_Atomic uint64_t *)notes.base + index, &empty, data))
            return;
    }
}

bool epoll_parse_line(const char *line, uint64_t *data) {
    if (!text_skip(&line, "tfd:"))
        return false;
    line = strstr(line, "data:");
    return line && text_skip(&line, "data:") && text_read_number(&line, 16, data);
}

static long scan_line(void *context, const char *line) {
    (void)context;
    uint64_t data;
    if (!epoll_parse_line(line, &data) || !may_point(data))
        return 0;
    uint64_t *place = list_append(&answer, sizeof data);
    if (place)
        *place = data;
    else
        scan_copy(&data, sizeof data, SCAN_FROM_EPOLL);
    answer_is_incomplete |= !place;
    return 0;
}

static long scan_descriptor(const struct descriptor *descriptor) {
    char path[TASK_PATH_SIZE];
    descriptor_count++;
    if (strcmp(descriptor->target, "anon_inode:[eventpoll]") != 0)
        return 0;
    return file_each_line(tasks_path(path, descriptor->thread, "fdinfo", descriptor->number),
                          scan_line, NULL);
}

/* An entry that is erased here belongs to a call that has returned, so the kernel will show it. */
static void ask_kernel(void) {
    region_grow(&notes, 4 * long_log() * sizeof(uint64_t));
    size_t count = min_size(atomic_exchange(&log_count, 0), log_capacity());
    for (size_t i = 0; i < count; i++)
        atomic_store((_Atomic uint64_t *)notes.base + i, 0);
    answer.count = descriptor_count = 0;
    answer_is_incomplete = false;
    long result = descriptors_each(scan_descriptor);
    if (result < 0) {
        answer_is_incomplete = true;
        failure_raise("cannot read epoll data from /proc", result);
    }
}

static bool must_ask(bool refresh) {
    return refresh || answer_is_incomplete ||
           atomic_load(&log_count) > min_size(long_log(), log_capacity());
}

/* Until its entry is there, the data is still in the caller's memory, which has been scanned. */
uint64_t epoll_scan(bool refresh) {
    uint64_t time = 0;
    if (must_ask(refresh)) {
        uint64_t start = sys_cpu_time();
        ask_kernel();
        time = sys_cpu_time() - start;
    }
    scan_copy(answer.region.base, answer.count * sizeof(uint64_t), SCAN_FROM_EPOLL);
    scan_copy(notes.base, min_size(atomic_load(&log_count), log_capacity()) * sizeof(uint64_t),
              SCAN_FROM_EPOLL);
    return time;
}

uint64_t epoll_expected_cost(bool refresh) {
    size_t descriptors = descriptor_count ? descriptor_count : atomic_load(&log_count);
    return must_ask(refresh) ? descriptors * DESCRIPTOR_COST : 0;
}
