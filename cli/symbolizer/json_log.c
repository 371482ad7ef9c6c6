#include "cli/cli.h"
#include "cli/symbolizer/logs.h"
#include "cli/symbolizer/sources.h"

#include <json-c/json.h>
#include <json-c/json_visit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_REPORT (4 * MIB)

static const char *string_in(json_object *object, const char *key) {
    json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

/* Through our own writer, which replaces what is not UTF-8. */
static void add_string(json_object *object, const char *key, const char *value) {
    char buffer[4096];
    struct text text = text_start(buffer, sizeof buffer);
    text_add_json(&text, value);
    json_object_object_add(object, key, json_tokener_parse(buffer));
}

static void add_source(json_object *object, const struct source *source) {
    if (*source->function && !*string_in(object, "function"))
        add_string(object, "function", source->function);
    if (*source->file) {
        add_string(object, "file", source->file);
        json_object_object_add(object, "line", json_object_new_int64((int64_t)source->line));
    }
}

/* Returns whether it added anything. */
static bool complete_frame(json_object *object) {
    struct frame frame = {.module = string_in(object, "module"),
                          .offset = strtoull(string_in(object, "offset"), NULL, 16)};
    if (*string_in(object, "file") || !sources_find(&frame, string_in(object, "build_id")))
        return false;
    size_t count = frame.source_count - 1;
    if (count) {
        json_object *inlined = json_object_new_array();
        json_object_object_add(object, "inlined", inlined);
        for (size_t i = 0; i < count; i++) {
            json_object_array_add(inlined, json_object_new_object());
            add_source(json_object_array_get_idx(inlined, i), &frame.sources[i]);
        }
    }
    add_source(object, &frame.sources[count]);
    return true;
}

/* A holder has a module and an offset too, but also a kind. */
/* NOLINTNEXTLINE(readability-non-const-parameter): json-c sets the type */
static int visit(json_object *object, int flags, json_object *parent, const char *key,
                 size_t *index, void *changed) {
    (void)flags, (void)parent, (void)key, (void)index;
    if (!*string_in(object, "module") || !*string_in(object, "offset") ||
        *string_in(object, "kind"))
        return JSON_C_VISIT_RETURN_CONTINUE;
    *(bool *)changed |= complete_frame(object);
    return JSON_C_VISIT_RETURN_SKIP;
}

/* A report that has been through a formatter has many lines. */
static json_object *parse(struct span *text) {
    json_tokener *reader = json_tokener_new();
    if (!reader)
        cli_fail(EXIT_FAILURE, "out of memory");
    json_object *report =
        json_tokener_parse_ex(reader, text->start, (int)min_size(span_length(*text), MAX_REPORT));
    text->end = text->start + json_tokener_get_parse_end(reader);
    json_tokener_free(reader);
    while (report && text->end[-1] != '}')
        text->end--;
    return report;
}

bool logs_copy_json_report(struct span *rest) {
    struct span others = *rest, line = span_cut(&others, "\n");
    const char *ours = memmem(line.start, span_length(line), "{\"format\":", 10);
    struct span text = {ours ? ours : memchr(line.start, '{', span_length(line)), rest->end};
    json_object *report = text.start ? parse(&text) : NULL;
    if (!report && ours && memmem(ours, (size_t)(line.end - ours), "minesweeper-report", 18))
        cli_warn("a report is cut short or damaged, and stays as it is: %.*s", QUOTED(line));
    bool is_report = !strcmp(string_in(report, "format"), "minesweeper-report"), changed = false;
    if (is_report) {
        json_c_visit(report, 0, visit, &changed);
        int form = JSON_C_TO_STRING_NOSLASHESCAPE |
                   (text.end > line.end ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0);
        (void)fwrite(rest->start, 1, (size_t)((changed ? text.start : text.end) - rest->start),
                     stdout);
        if (changed)
            (void)fputs(json_object_to_json_string_ext(report, form), stdout);
        rest->start = text.end;
    }
    json_object_put(report);
    return is_report;
}
