#include "lib/base/stats_file.h"

#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "platform/file.h"
#include "platform/lock.h"
#include "platform/sys.h"

#include <fcntl.h>
#include <string.h>

#define FORMAT_VERSION 1

static struct lock writing; /* guards the buffers, which are too large for a coroutine's stack */

static void add_json(struct text *json) {
    text_add(json, "{\n  \"format\": \"minesweeper-stats\",\n  \"version\": %d,\n  \"pid\": %d",
             FORMAT_VERSION, (int)SYS(getpid));
    for (enum fact_id id = 0; id < FACT_COUNT; id++) {
        text_add(json, ",\n  \"%s\": ", stats_fact_name(id));
        text_add_json(json, stats_fact(id));
    }
    for (enum stat_id id = 0; id < STAT_COUNT; id++)
        text_add(json, ",\n  \"%s\": %zu", stats_name(id), (size_t)stats_get(id));
    text_add(json, "\n}\n");
}

void stats_file_write(void) {
    static char path_buffer[PATH_MAX + 1], json_buffer[4096];
    if (!options.stats[0] || !lock_try(&writing))
        return;
    struct text path = text_start(path_buffer, sizeof path_buffer);
    struct text json = text_start(json_buffer, sizeof json_buffer);
    log_expand_path(&path, options.stats);
    add_json(&json);

    /* /dev/stderr may lead to a log, which opening it anew would truncate. */
    bool is_stream = !strncmp(path.data, "/dev/std", 8);
    long file =
        file_open(AT_FDCWD, path.data,
                  O_WRONLY | O_CREAT | O_NOCTTY | O_NONBLOCK | (is_stream ? O_APPEND : O_TRUNC));
    long result = file < 0 ? file : file_write((int)file, json.data, json.length);
    file_close(file);
    if (result < 0)
        report_line("cannot write statistics to %.*s: %s", 256, path.data,
                    strerrordesc_np((int)-result));
    lock_release(&writing);
}

void stats_file_forget(void) {
    lock_reset(&writing);
}
