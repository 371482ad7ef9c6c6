/* The file is lines of text. Counters go by name, so that it outlasts an upgrade.
 *
 *     minesweeper-state 1
 *     boot ID
 *     of SUBJECT
 *     series SEEN sweeps=12 errors=1 {LABELS
 *     process PID START ADDRESS sweeps=5
 */
#include "cli/history.h"

#include "cli/cli.h"
#include "platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define HEADING "minesweeper-state 1"
#define OVERFLOW_LABELS "unit=\"\",program=\"(other)\""
#define KEPT_SECONDS (24 * 60 * 60) /* after a series' last protected process */

/* A process's counters at one run. */
struct reading {
    struct process process;
    uint64_t address; /* of its status block, which an exec moves */
    uint64_t values[FIELD_COUNT];
    bool is_superseded;
};

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return (uint64_t)time.tv_sec + 1;
}

static long note_boot(void *line, const char *id) {
    return snprintf(line, 64, "boot %s", id);
}

static const char *boot_line(void) {
    static char line[64] = "boot";
    file_each_line("/proc/sys/kernel/random/boot_id", note_boot, line);
    return line;
}

struct series *history_series(struct history *history, const char *labels) {
    for (size_t i = 0; i < history->series_count; i++)
        if (!strcmp(history->series[i].labels, labels))
            return &history->series[i];
    if (history->series_count >= MAX_SERIES && strcmp(labels, OVERFLOW_LABELS) != 0)
        return history_series(history, OVERFLOW_LABELS);
    history->series = cli_grow(history->series, history->series_count, sizeof *history->series);
    history->series[history->series_count].labels = cli_format("%s", labels);
    return &history->series[history->series_count++];
}

static struct reading *add_reading(struct reading **readings, size_t *count) {
    *readings = cli_grow(*readings, *count, sizeof **readings);
    return &(*readings)[(*count)++];
}

static int compare_readings(const void *a, const void *b) {
    return ((const struct reading *)a)->process.pid - ((const struct reading *)b)->process.pid;
}

static bool continues(const struct reading *earlier, const struct reading *later) {
    bool same =
        earlier->process.start == later->process.start && earlier->address == later->address;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        same &= sum_fields[i].is_gauge || earlier->values[i] <= later->values[i];
    return same;
}

void history_add(struct history *history, struct series *series, const struct member *member,
                 const struct sum *own) {
    sum_add(&series->sum, own);
    if (member->standing != PROTECTED)
        return;
    series->seen = now();
    struct reading *reading = add_reading(&history->readings, &history->reading_count);
    *reading = (struct reading){.process = member->process, .address = member->snapshot.address};
    memcpy(reading->values, own->values, sizeof own->values);
    struct reading *earlier = history->earlier_count
                                  ? bsearch(reading, history->earlier, history->earlier_count,
                                            sizeof *reading, compare_readings)
                                  : NULL;
    bool is_known = earlier && continues(earlier, reading);
    if (earlier)
        earlier->is_superseded = true;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!sum_fields[i].is_gauge)
            series->tally[i] = sum_saturating(
                series->tally[i], reading->values[i] - (is_known ? earlier->values[i] : 0));
}

static bool read_number(const char **at, uint64_t *value) {
    return text_read_number(at, 10, value) && (text_skip(at, " ") || !**at);
}

static bool read_counters(const char **at, uint64_t values[FIELD_COUNT]) {
    while (**at && **at != '{') {
        struct span name = {*at, *at + strcspn(*at, "=")};
        uint64_t value;
        *at = name.end;
        if (!text_skip(at, "=") || !read_number(at, &value))
            return false;
        for (size_t i = 0; i < FIELD_COUNT; i++)
            if (span_is(name, sum_fields[i].name))
                values[i] = value;
    }
    return true;
}

/* Anything else would spoil the whole of the output. */
static bool are_labels(const char *at) {
    do {
        at += strspn(at, "abcdefghijklmnopqrstuvwxyz");
        if (!text_skip(&at, "=\""))
            return false;
        while (*at && *at != '"')
            at += *at == '\\' && at[1] ? 2 : 1;
    } while (text_skip(&at, "\","));
    return !strcmp(at, "\"");
}

static bool read_entry(struct history *history, const char *at) {
    if (text_skip(&at, "series ")) {
        uint64_t seen, tally[FIELD_COUNT] = {0};
        if (!read_number(&at, &seen) || !read_counters(&at, tally) || !text_skip(&at, "{") ||
            !are_labels(at))
            return false;
        if (excess(now(), seen) < KEPT_SECONDS) {
            struct series *series = history_series(history, at);
            series->seen = seen;
            memcpy(series->tally, tally, sizeof tally);
        }
        return true;
    }
    struct reading *reading = add_reading(&history->earlier, &history->earlier_count);
    uint64_t pid = 0;
    bool valid = text_skip(&at, "process ") && read_number(&at, &pid) && pid <= INT32_MAX &&
                 read_number(&at, &reading->process.start) && read_number(&at, &reading->address) &&
                 read_counters(&at, reading->values) && !*at;
    reading->process.pid = (int)pid;
    return valid;
}

struct reader {
    struct history *history;
    const char *path;
    size_t line;
};

static long read_line(void *context, const char *line) {
    struct reader *reader = context;
    const char *subject = reader->history->subject;
    size_t number = ++reader->line;
    if (number == 1 && strcmp(line, HEADING) != 0)
        cli_fail(EXIT_CANNOT_TELL, "%s was not written by --state; name a file of its own",
                 reader->path);
    if (number == 3 && (!text_skip(&line, "of ") || strcmp(line, subject) != 0))
        cli_fail(EXIT_CANNOT_TELL, "%s is the state of %s, not of %s; give each a file of its own",
                 reader->path, line, subject);
    if (number > 3 && !read_entry(reader->history, line))
        cli_fail(EXIT_CANNOT_TELL, "%s:%zu: the state is damaged; delete the file to start again",
                 reader->path, number);
    return number == 2 && strcmp(line, boot_line()) != 0;
}

void history_load(struct history *history, const char *path, const char *subject) {
    history->subject = cli_format("%s", subject);
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        cli_fail(EXIT_CANNOT_TELL, "cannot keep the state in %s: it is not a regular file", path);
    long result = file_each_line(path, read_line, &(struct reader){history, path, 0});
    if (result < 0 && result != -ENOENT)
        cli_fail(EXIT_CANNOT_TELL, "cannot read %s: %s", path, strerror((int)-result));
    if (history->earlier_count)
        qsort(history->earlier, history->earlier_count, sizeof *history->earlier, compare_readings);
}

static void write_counters(FILE *out, const uint64_t values[FIELD_COUNT]) {
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (values[i] && !sum_fields[i].is_gauge)
            cli_print(out, " %s=%" PRIu64, sum_fields[i].name, values[i]);
}

static void write_reading(FILE *out, const struct reading *reading) {
    cli_print(out, "process %d %" PRIu64 " %" PRIu64, reading->process.pid, reading->process.start,
              reading->address);
    write_counters(out, reading->values);
    cli_print(out, "\n");
}

void history_save(struct history *history, const char *path) {
    struct draft draft;
    FILE *out = cli_start_draft(&draft);
    cli_print(out, HEADING "\n%s\nof %s\n", boot_line(), history->subject);
    for (size_t i = 0; i < history->series_count; i++) {
        const struct series *series = &history->series[i];
        if (!series->seen)
            continue;
        cli_print(out, "series %" PRIu64, series->seen);
        write_counters(out, series->tally);
        cli_print(out, " {%s\n", series->labels);
    }
    for (size_t i = 0; i < history->reading_count; i++)
        write_reading(out, &history->readings[i]);
    /* One that could not be read this time must not be counted afresh the next. */
    for (size_t i = 0; i < history->earlier_count; i++)
        if (!history->earlier[i].is_superseded && process_is_running(&history->earlier[i].process))
            write_reading(out, &history->earlier[i]);
    cli_replace_file(path, &draft, 0600); /* it has addresses in other processes */
}

void history_free(struct history *history) {
    for (size_t i = 0; i < history->series_count; i++)
        free(history->series[i].labels);
    free(history->series);
    free(history->earlier);
    free(history->readings);
    free(history->subject);
}
