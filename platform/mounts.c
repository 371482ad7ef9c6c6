#include "platform/mounts.h"

#include "platform/file.h"
#include "platform/range.h"
#include "platform/text.h"

#include <string.h>

enum { ON_DISK = 1, IN_MEMORY };

/* id parent major:minor root place options... - type source options */
static long classify(void *device, const char *line) {
    static const char *const types[] = {" - tmpfs ", " - devtmpfs ", " - ramfs ", " - rootfs ",
                                        NULL};
    text_skip_word(&line);
    text_skip_word(&line);
    uint64_t minor;
    if (!text_skip(&line, "0:") || !text_read_number(&line, 10, &minor) ||
        minor != *(uint64_t *)device)
        return 0;
    line = strstr(line, " - ");
    return line && text_starts_with_any(line, types) ? IN_MEMORY : ON_DISK;
}

/* Those that have no disk have the major number 0. */
bool mounts_is_in_memory(uint64_t device) {
    static struct {
        uint64_t device;
        long kind;
    } known[16];
    if (device == 0 || device >> 32)
        return false;
    size_t place = device % COUNT_OF(known);
    if (known[place].device != device || known[place].kind < 0) {
        known[place].kind = file_each_line("/proc/thread-self/mountinfo", classify, &device);
        known[place].device = device;
    }
    return known[place].kind == IN_MEMORY;
}
