#include "lib/base/frame.h"

void frame_describe(struct text *line, size_t number, const struct frame *frame, size_t source) {
    const struct source *own = &frame->sources[source];
    text_add(line, "#%zu %.*s", number, 400, own->function[0] ? own->function : "?");
    if (own->file[0])
        text_add(line, " %.*s:%zu", 280, own->file, (size_t)own->line);
    if (source + 1 < frame->source_count)
        text_add(line, " (inlined)");
    else
        text_add(line, " (%s+0x%zx)", frame->module, frame->offset);
}
