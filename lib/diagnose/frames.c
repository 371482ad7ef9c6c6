#include "lib/diagnose/frames.h"

#include "lib/base/log.h"

#include <string.h>

/* Frames are dropped before a report fills up, so that what closes it always fits. */
#define RESERVE (16 * KIB)
#define MAX_MODULES 32

bool frames_find(uintptr_t address, const struct lines *lines, struct name *name,
                 struct frame *frame) {
    if (!names_find(address, name))
        return false;
    frame->module = name->module;
    frame->offset = name->module_offset;
    lines_find(lines, address, frame);
    if (!frame->source_count)
        frame->sources[frame->source_count++] = (struct source){"", "", 0};
    if (name->symbol[0])
        frame->sources[frame->source_count - 1].function = name->symbol;
    return true;
}

struct writer {
    struct text *report;
    const struct lines *lines;
    size_t limit;
    uintptr_t modules[MAX_MODULES]; /* an address in each */
    uintptr_t biases[MAX_MODULES];
    size_t module_count;
};

static void note_module(struct writer *writer, uintptr_t address, const struct name *name) {
    uintptr_t bias = address - name->module_offset;
    for (size_t i = 0; i < writer->module_count; i++)
        if (writer->biases[i] == bias)
            return;
    if (name->build_id[0] && writer->module_count < MAX_MODULES) {
        writer->biases[writer->module_count] = bias;
        writer->modules[writer->module_count++] = address;
    }
}

static void write_source(struct text *report, int indent, size_t number, const struct frame *frame,
                         size_t index) {
    const struct source *source = &frame->sources[index];
    if (source->function[0])
        log_string(report, "function", source->function);
    if (source->file[0]) {
        log_string(report, "file", source->file);
        log_number(report, "line", source->line);
    }
    char buffer[1024];
    struct text line = text_start(buffer, sizeof buffer);
    frame_describe(&line, number, frame, index);
    log_line(report, indent, "%s", buffer);
}

static void write_frame(struct writer *writer, int indent, size_t number, uintptr_t address) {
    struct text *report = writer->report;
    struct name name;
    struct frame frame;
    log_address(report, "address", address);
    if (!frames_find(address, writer->lines, &name, &frame)) {
        log_line(report, indent, "#%zu ? (0x%zx)", number, (size_t)address);
        return;
    }
    note_module(writer, address, &name);
    log_string(report, "module", name.module);
    log_address(report, "offset", name.module_offset);
    if (name.build_id[0])
        log_string(report, "build_id", name.build_id);
    size_t inlined = frame.source_count - 1;
    if (inlined) {
        log_enter(report, "inlined", "[");
        for (size_t i = 0; i < inlined && report->length < writer->limit; i++) {
            log_enter(report, NULL, "{");
            write_source(report, indent, number, &frame, i);
            log_leave(report, "}");
        }
        log_leave(report, "]");
    }
    write_source(report, indent, number, &frame, inlined);
}

static void write_stack(struct writer *writer, int indent, const struct stack *stack) {
    for (size_t i = 0; i < stack->depth && writer->report->length < writer->limit; i++) {
        log_enter(writer->report, NULL, "{");
        write_frame(writer, indent, i, stack->frames[i]);
        log_leave(writer->report, "}");
    }
}

/* The text moves to the end of its buffer, and comes back piece by piece. */
void frames_insert(struct text *report, const struct draft *draft, const struct lines *lines) {
    size_t size = report->length, done = 0;
    if (!draft->count || 2 * size + RESERVE > report->capacity)
        return;
    const char *text = memmove(report->data + report->capacity - size, report->data, size);
    *report = text_start(report->data, report->capacity - size);
    struct writer writer = {report, lines, .limit = report->capacity - size - RESERVE};
    for (size_t i = 0; i < draft->count; i++) {
        text_add(report, "%.*s", (int)(draft->gaps[i].position - done), text + done);
        done = draft->gaps[i].position;
        write_stack(&writer, draft->gaps[i].indent, &draft->stacks[i]);
    }
    text_add(report, "%.*s", (int)(size - done), text + done);
    report->capacity += size;
    for (size_t i = 0; i < writer.module_count; i++) {
        struct name name;
        if (names_find_module(writer.modules[i], &name))
            log_line(report, 1, FRAME_BUILD_LABEL "%s is %s", name.build_id, name.module);
    }
}
