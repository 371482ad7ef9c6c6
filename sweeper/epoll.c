#include "sweeper/epoll.h"

#include "platform/file.h"
#include "platform/tasks.h"
#include "platform/text.h"
#include "sweeper/descriptors.h"
#include "sweeper/failure.h"
#include "sweeper/scan.h"

#include <string.h>

bool epoll_parse_line(const char *line, uint64_t *data) {
    if (!text_skip(&line, "tfd:"))
        return false;
    line = strstr(line, "data:");
    return line && text_skip(&line, "data:") && text_read_number(&line, 16, data);
}

static long scan_line(void *context, const char *line) {
    (void)context;
    uint64_t data;
    if (epoll_parse_line(line, &data))
        scan_copy(&data, sizeof data, SCAN_FROM_EPOLL);
    return 0;
}

static long scan_descriptor(const struct descriptor *descriptor) {
    char path[TASK_PATH_SIZE];
    if (strcmp(descriptor->target, "anon_inode:[eventpoll]") != 0)
        return 0;
    return file_each_line(tasks_path(path, descriptor->thread, "fdinfo", descriptor->number),
                          scan_line, NULL);
}

void epoll_scan(void) {
    long result = descriptors_each(scan_descriptor);
    if (result < 0)
        failure_raise("cannot read epoll data from /proc", result);
}
