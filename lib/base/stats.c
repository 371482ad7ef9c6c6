#include "lib/base/stats.h"

#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/report.h"
#include "platform/file.h"
#include "platform/lock.h"
#include "platform/sys.h"

#include <fcntl.h>
#include <string.h>

#define FORMAT_VERSION 1

#define FACT(name) {#name, ""},
#define COUNTER(name) {#name, false, 0},
#define GAUGE(name) {#name, true, 0},

static struct {
    struct status_header header;
    struct status_text facts[FACT_COUNT];
    struct status_number numbers[STAT_COUNT]; /* relaxed throughout: nothing depends on one */
} status __attribute__((used)) = {{STATUS_MAGIC, &status, FACT_COUNT, STAT_COUNT},
                                  {EACH_FACT(FACT)},
                                  {EACH_STAT(COUNTER, GAUGE)}};

static struct lock writing; /* guards the buffers, which are too large for a coroutine's stack */

uint64_t stats_add(enum stat_id id, uint64_t amount) {
    return atomic_fetch_add_explicit(&status.numbers[id].value, amount, memory_order_relaxed) +
           amount;
}

void stats_set(enum stat_id id, uint64_t value) {
    atomic_store_explicit(&status.numbers[id].value, value, memory_order_relaxed);
}

uint64_t stats_get(enum stat_id id) {
    return atomic_load_explicit(&status.numbers[id].value, memory_order_relaxed);
}

enum stat_id stats_find(const char *name) {
    enum stat_id id = 0;
    while (id < STAT_COUNT && strcmp(status.numbers[id].name, name) != 0)
        id++;
    return id;
}

/* The last byte is never written, and a value that stays the same is never seen changing. */
void stats_note(enum fact_id id, const char *value) {
    char *place = status.facts[id].value;
    size_t room = sizeof status.facts[id].value - 1;
    memcpy(place, value, min_size(strlen(value) + 1, room));
}

const char *stats_fact(enum fact_id id) {
    return status.facts[id].value;
}

static void add_json(struct text *json) {
    text_add(json, "{\n  \"format\": \"minesweeper-stats\",\n  \"version\": %d,\n  \"pid\": %d",
             FORMAT_VERSION, (int)SYS(getpid));
    for (enum fact_id id = 0; id < FACT_COUNT; id++) {
        text_add(json, ",\n  \"%s\": ", status.facts[id].name);
        text_add_json(json, stats_fact(id));
    }
    for (enum stat_id id = 0; id < STAT_COUNT; id++)
        text_add(json, ",\n  \"%s\": %zu", status.numbers[id].name, (size_t)stats_get(id));
    text_add(json, "\n}\n");
}

void stats_write(void) {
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

void stats_forget(void) {
    for (enum stat_id id = 0; id < STAT_COUNT; id++)
        stats_set(id, 0);
    stats_note(FACT_held_back, "");
    stats_note(FACT_last_failure, "");
    lock_reset(&writing);
}
