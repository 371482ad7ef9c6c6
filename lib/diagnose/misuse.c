#include "lib/diagnose/misuse.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/base/stats.h"
#include "lib/base/stats_file.h"
#include "lib/diagnose/describe.h"
#include "lib/heap/tags.h"
#include "platform/cpu.h"

#include <stdlib.h>

#define MAX_BAD_FREE_REPORTS 5

struct incident {
    const char *kind, *message;
    uintptr_t address, code;
};

static void write_incident(struct text *report, void *argument) {
    const struct incident *incident = argument;
    struct object object = object_containing(cpu_untag(incident->address));
    log_open(report, incident->kind, incident->message);
    if (incident->address)
        describe_object(report, incident->address, object.start, object.size);
    describe_here(report, incident->code);
    if (object.is_live && !tags_match(incident->address, &object))
        log_line(report, 1, "that memory now holds an object with another tag");
    else if (object.start)
        describe_origin(report, history_origin(&object));
    log_close(report);
}

static void report_incident(struct incident incident) {
    if (!describe_run(write_incident, &incident))
        report_briefly(incident.kind, incident.message);
}

/* Counts it, and reports it if it is among the first `limit`. */
static void note_bad_pointer(const char *operation, uintptr_t address, uint64_t limit) {
    struct object object = object_containing(cpu_untag(address));
    bool is_start = object.start && object.start == cpu_untag(address);
    stats_add(is_start ? STAT_double_frees : STAT_invalid_frees, 1);
    uint64_t number = stats_add(STAT_errors, 1);
    if (number > limit)
        return;
    char buffer[128];
    struct text message = text_start(buffer, sizeof buffer);
    text_add(&message, "%s(0x%zx): %s%s", operation, (size_t)address,
             is_start       ? "double free"
             : object.start ? "interior pointer"
                            : "not allocated by malloc",
             number == limit ? " (further ones are only counted)" : "");
    report_incident(
        (struct incident){is_start ? "double-free" : "invalid-free", buffer, address, 0});
}

void misuse_abort(void) {
    stats_file_write();
    abort();
}

void misuse_resize(const char *operation, const void *pointer) {
    note_bad_pointer(operation, (uintptr_t)pointer, UINT64_MAX);
    misuse_abort();
}

void misuse_free(const char *operation, const void *pointer) {
    if (options.on_error == ON_ERROR_ABORT)
        misuse_resize(operation, pointer);
    note_bad_pointer(operation, (uintptr_t)pointer,
                     options.on_error == ON_ERROR_REPORT ? MAX_BAD_FREE_REPORTS : 0);
}

void misuse_access(const char *kind, const char *message, uintptr_t address, uintptr_t code) {
    report_incident((struct incident){kind, message, address, code});
}
