#include "cli/cli.h"
#include "cli/symbolizer/logs.h"
#include "cli/symbolizer/sources.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LINE 8192
#define MAX_REPORT_LINES 8192

/* Copies the next line, without the blanks at its end; one that is too long comes out empty. */
static void take_line(struct span *rest, char line[MAX_LINE]) {
    struct span whole = span_cut(rest, "\n");
    while (span_length(whole) && (unsigned char)whole.end[-1] <= ' ')
        whole.end--;
    size_t length = span_length(whole) < MAX_LINE ? span_length(whole) : 0;
    memcpy(line, whole.start, length);
    line[length] = '\0';
}

/* Undoes text_add_printable. */
static const char *unescape(const char *text, const char *end) {
    char *plain = cli_format("%.*s", (int)(end - text), text), *to = plain;
    while (text < end) {
        const char *digits = text + 2;
        uint64_t byte;
        bool is_escape = end - text >= 4 && !memcmp(text, "\\x", 2) &&
                         text_read_number_before(&digits, text + 4, 16, &byte) &&
                         digits == text + 4;
        *to++ = (char)(is_escape ? byte : (unsigned char)*text);
        text += is_escape ? 4 : 1;
    }
    *to = '\0';
    return plain;
}

/* Many processes may share a log, and a daemon mixes their lines. It marks each with "[PID]". */
static struct span process_of(const char *line, const char *end) {
    const char *close = memrchr(line, ']', (size_t)(end - line));
    const char *open = close ? memrchr(line, '[', (size_t)(close - line)) : NULL;
    bool is_mark = open && close[1] == ':';
    return is_mark ? (struct span){open, close + 1} : (struct span){line, line};
}

/* Looks on to the end of the report. */
static const char *find_build_id(struct span rest, struct span module, struct span process) {
    for (size_t i = 0; i < MAX_REPORT_LINES && span_length(rest); i++) {
        char line[MAX_LINE], id[FRAME_BUILD_ID_SIZE];
        take_line(&rest, line);
        if (!memmem(line, strlen(line), process.start, span_length(process)))
            continue;
        const char *label = strstr(line, "  " FRAME_BUILD_LABEL);
        int file = 0;
        if (!label && strstr(line, "minesweeper: "))
            break;
        if (label && sscanf(label, " " FRAME_BUILD_LABEL "%128[0-9a-f] is %n", id, &file) == 1 &&
            file && strlen(label + file) == span_length(module) &&
            !memcmp(label + file, module.start, span_length(module)))
            return cli_format("%s", id);
    }
    return "";
}

enum { NUMBER = 1, MIDDLE, OFFSET, GROUP_COUNT };

static bool is_frame(const char *line, regmatch_t groups[GROUP_COUNT]) {
    static regex_t pattern;
    if (!pattern.re_nsub &&
        regcomp(&pattern, "#([0-9]+) (.* \\(.*)\\+0x([0-9a-f]+)\\)$", REG_EXTENDED) != 0)
        cli_fail(EXIT_FAILURE, "out of memory");
    return strstr(line, "+0x") && regexec(&pattern, line, GROUP_COUNT, groups, 0) == 0;
}

/* Both the function and the file may have brackets in their names. */
static const char *find_bracket(const char *middle, const char *end) {
    const char *found = strstr(middle, " (/");
    for (const char *at = end - 2; !found; at--)
        found = memcmp(at, " (", 2) ? NULL : at;
    return found;
}

static bool has_line(const char *middle, const char *end) {
    const char *at = end;
    while (at > middle && at[-1] >= '0' && at[-1] <= '9')
        at--;
    return at > middle && at < end && at[-1] == ':';
}

bool logs_copy_text_frame(struct span *rest) {
    struct span after = *rest;
    char line[MAX_LINE];
    regmatch_t groups[GROUP_COUNT];
    take_line(&after, line);
    if (!is_frame(line, groups))
        return false;
    const char *middle = line + groups[MIDDLE].rm_so, *end = line + groups[MIDDLE].rm_eo;
    const char *bracket = find_bracket(middle, end);
    if (has_line(middle, bracket))
        return false;
    struct span module = {bracket + 2, end}, process = process_of(line, line + groups[0].rm_so);
    struct frame frame = {.module = unescape(module.start, module.end),
                          .offset = strtoull(line + groups[OFFSET].rm_so, NULL, 16)};
    if (!sources_find(&frame, find_build_id(after, module, process)))
        return false;
    if (strncmp(middle, "? (", 3) != 0)
        frame.sources[frame.source_count - 1].function = unescape(middle, bracket);

    struct span ending = {rest->start + strlen(line), after.start};
    for (size_t i = 0; i < frame.source_count; i++) {
        char buffers[2][MAX_LINE];
        struct text plain = text_start(buffers[0], MAX_LINE),
                    safe = text_start(buffers[1], MAX_LINE);
        frame_describe(&plain, strtoul(line + groups[NUMBER].rm_so, NULL, 10), &frame, i);
        text_add_printable(&safe, plain.data);
        bool lacks_newline = after.start[-1] != '\n' && i + 1 < frame.source_count;
        printf("%.*s%s%.*s%s", groups[0].rm_so, line, safe.data, (int)span_length(ending),
               ending.start, lacks_newline ? "\n" : "");
    }
    *rest = after;
    return true;
}
