#include "lib/base/log.h"

#include "lib/base/options.h"
#include "lib/base/stats.h"
#include "lib/base/system_log.h"
#include "platform/file.h"
#include "platform/sys.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FORMAT_VERSION 1

static char directory[PATH_MAX], log_path[PATH_MAX + 1];

static log_judge_fn *judge;
static atomic_int reporting_process;

/* A message may be written while it is open. */
static _Thread_local struct {
    const struct text *report;
    const char *kind;
} open_bug;

static bool is_relative(const char *path) {
    return path[0] && path[0] != '/';
}

void log_start(void) {
    if (atomic_load(&reporting_process))
        atomic_store(&reporting_process, 0);
    if (!directory[0] && (is_relative(options.stats) || is_relative(options.log)))
        SYS(getcwd, directory, sizeof directory);
    if (options.log[0]) {
        struct text path = text_start(log_path, sizeof log_path);
        log_expand_path(&path, options.log);
    }
}

void log_expand_path(struct text *path, const char *pattern) {
    if (is_relative(pattern) && directory[0])
        text_add(path, "%s/", directory);
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && at[1] == 'p')
            text_add(path, "%d", (int)SYS(getpid));
        else
            text_add(path, "%.*s", 1, at);
        at += at[0] == '%' && (at[1] == 'p' || at[1] == '%');
    }
}

static bool is_json(void) {
    return options.log_format == LOG_JSON;
}

static bool start_member(struct text *report, const char *key) {
    if (!is_json())
        return false;
    if (report->length && !strchr("[{", report->data[report->length - 1]))
        text_add(report, ",");
    if (key)
        text_add(report, "\"%s\":", key);
    return true;
}

void log_string(struct text *report, const char *key, const char *value) {
    if (start_member(report, key))
        text_add_json(report, value);
}

void log_number(struct text *report, const char *key, size_t value) {
    if (start_member(report, key))
        text_add(report, "%zu", value);
}

void log_address(struct text *report, const char *key, uintptr_t value) {
    if (start_member(report, key))
        text_add(report, "\"0x%zx\"", (size_t)value);
}

void log_enter(struct text *report, const char *key, const char *bracket) {
    if (start_member(report, key))
        text_add(report, "%s", bracket);
}

void log_leave(struct text *report, const char *bracket) {
    if (is_json())
        text_add(report, "%s", bracket);
}

void log_line(struct text *report, int indent, const char *format, ...) {
    if (is_json())
        return;
    char buffer[1024];
    struct text line = text_start(buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&line, format, arguments);
    va_end(arguments);
    text_add(report, "\n%.*s", 2 * indent, "            ");
    text_add_printable(report, buffer);
}

void log_open(struct text *report, const char *kind, const char *message) {
    const char *program = stats_fact(FACT_program);
    if (strcmp(kind, "message") != 0) {
        open_bug.report = report;
        open_bug.kind = kind;
    }
    if (!is_json()) {
        /* Many processes may share a file. */
        if (log_path[0]) {
            text_add_printable(report, program);
            text_add(report, "[%d]: ", (int)SYS(getpid));
        }
        text_add(report, "minesweeper: ");
        text_add_printable(report, message);
        return;
    }
    struct timespec now = {0};
    SYS(clock_gettime, CLOCK_REALTIME, &now);
    log_enter(report, NULL, "{");
    log_string(report, "format", "minesweeper-report");
    log_number(report, "version", FORMAT_VERSION);
    log_number(report, "time", (size_t)now.tv_sec);
    log_number(report, "pid", (unsigned)SYS(getpid));
    log_string(report, "kind", kind);
    /* However many escapes the name needs, it leaves half of the least room to the message. */
    size_t capacity = report->capacity;
    report->capacity = 512;
    log_string(report, "program", program);
    report->capacity = capacity;
    log_string(report, "message", message);
}

/* Opened each time, since the program may close any descriptor. Addresses are for its owner only.
 */
static long append_to_file(const struct text *report) {
    long file = SYS(openat, AT_FDCWD, log_path,
                    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    long result = file < 0 ? file : file_write((int)file, report->data, report->length);
    file_close(file);
    return result;
}

struct failure_note {
    atomic_bool said;
    char buffer[1024], message[384];
};

static void say_once(struct failure_note *note, const char *place, long result) {
    if (atomic_exchange(&note->said, true))
        return;
    struct text text = text_start(note->message, sizeof note->message);
    text_add(&text, "cannot write to %.*s: %s; using standard error", 256, place,
             strerrordesc_np((int)-result));
    text = text_start(note->buffer, sizeof note->buffer);
    log_open(&text, "message", note->message);
    log_leave(&text, "}");
    note->buffer[text.length] = '\n';
    file_write(STDERR_FILENO, note->buffer, text.length + 1);
}

static void deliver(const struct text *report, bool is_bug) {
    static struct failure_note notes[2];
    long to_file = log_path[0] ? append_to_file(report) : 0;
    long to_daemon = options.syslog ? system_log_send(report, is_bug) : 0;
    if (to_file < 0)
        say_once(&notes[0], log_path, to_file);
    if (to_daemon < 0)
        say_once(&notes[1], "syslog at /dev/log", to_daemon);
    if (to_file < 0 || to_daemon < 0 || !(log_path[0] || options.syslog))
        file_write(STDERR_FILENO, report->data, report->length);
}

void log_close(struct text *report) {
    bool is_bug = open_bug.report == report;
    if (is_bug) {
        open_bug.report = NULL;
        if (judge && !judge(report, open_bug.kind))
            return;
        atomic_store(&reporting_process, (int)SYS(getpid));
    }
    log_leave(report, "}");
    report->data[report->length++] = '\n';
    deliver(report, is_bug);
}

void log_set_judge(log_judge_fn *function) {
    judge = function;
}

const char *log_open_kind(void) {
    return open_bug.kind;
}

/* A sandbox may have come to forbid asking. */
int log_exit_status(int status) {
    int reporter = options.exit_code ? atomic_load(&reporting_process) : 0;
    long process = reporter ? SYS(getpid) : 0;
    return reporter && (process == reporter || process < 0) ? (int)options.exit_code : status;
}
