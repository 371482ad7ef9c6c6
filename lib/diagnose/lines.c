#include "lib/diagnose/lines.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/diagnose/names.h"
#include "lib/diagnose/places.h"
#include "platform/child.h"
#include "platform/sys.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/* A crash leaves five seconds for its whole report. */
#define PATIENCE (3 * SECOND)
#define MAX_ARGUMENTS 1024

static char program[512];
static struct stat first_root;
static atomic_bool has_hung;

/* Valgrind ends a program that makes a child of our kind. */
static bool is_under_valgrind(void) {
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "/vgpreload_");
}

void lines_locate(void) {
    if (!options.symbolize || getauxval(AT_SECURE) || is_under_valgrind())
        return;
    const char *library = names_module_path((uintptr_t)lines_locate);
    const char *slash = strrchr(library, '/');
    char directory[sizeof program] = "";
    if (!slash || (*library != '/' && SYS(getcwd, directory, sizeof directory) < 0) ||
        SYS(newfstatat, AT_FDCWD, "/", &first_root, 0) < 0)
        return;
    struct text path = text_start(program, sizeof program);
    text_add(&path, "%s/%.*s/" FRAME_SYMBOLIZER, directory, (int)(slash - library), library);
    if (text_is_full(&path))
        program[0] = '\0';
}

/* Under another root, whoever can write there would choose what is run. */
static bool may_run(void) {
    struct stat root = {0};
    return program[0] && !atomic_load(&has_hung) && SYS(newfstatat, AT_FDCWD, "/", &root, 0) == 0 &&
           root.st_dev == first_root.st_dev && root.st_ino == first_root.st_ino &&
           SYS(faccessat, AT_FDCWD, program, X_OK) == 0;
}

struct question {
    char *arguments[MAX_ARGUMENTS + 1];
    size_t count;
    struct text text;
};

/* Each argument is the address, the offset, the build id or a dash, and the file. */
static void add_frame(struct question *question, uintptr_t address, const struct name *name) {
    struct text *text = &question->text;
    char *argument = text->data + text->length;
    text_add(text, "%zx %zx %s %s", (size_t)address, name->module_offset,
             name->build_id[0] ? name->build_id : "-", name->module);
    if (text_is_full(text) || question->count == MAX_ARGUMENTS)
        return;
    question->arguments[question->count++] = argument;
    text->length++;
}

/* Nobody needs the lines of the code that calls main, and libc's take long to read. */
static void add_stack(struct question *question, const struct stack *stack) {
    bool is_outermost = true;
    for (size_t i = stack->depth; i-- > 0;) {
        struct name name;
        if (!names_find_module(stack->frames[i], &name))
            continue;
        bool is_runtime = places_is_runtime(name.module);
        if (!is_outermost || !is_runtime)
            add_frame(question, stack->frames[i], &name);
        is_outermost = is_outermost && (is_runtime || i + 1 == stack->depth);
    }
}

void lines_ask(struct lines *lines, const struct stack *stacks, size_t count) {
    /* /etc/ld.so.preload may put us in that process too. */
    static char *const environment[] = {"MINESWEEPER_CONFIG=/dev/null",
                                        "MINESWEEPER_OPTIONS=enabled=0", NULL};
    lines->size = 0;
    if (!count || !may_run())
        return;
    char buffer[32 * KIB];
    struct question question = {{program, "--frames"}, 2, text_start(buffer, sizeof buffer)};
    for (size_t i = 0; i < count; i++)
        add_stack(&question, &stacks[i]);
    long size = child_run(&(struct child_request){question.arguments, environment, lines->text,
                                                  sizeof lines->text, PATIENCE});
    if (size == -ETIMEDOUT && !atomic_exchange(&has_hung, true))
        report_line("source lines took over %d s to find; 'minesweeper symbolize' can add them "
                    "to the log",
                    (int)(PATIENCE / SECOND));
    lines->size = size > 0 ? (size_t)size : 0;
}

/* NULL if the answer was cut short. */
static const char *take_string(struct span *rest) {
    const char *start = rest->start, *end = memchr(start, '\0', span_length(*rest));
    rest->start = end ? end + 1 : rest->end;
    return end ? start : NULL;
}

/* For each frame the answer has its address and the number of sources, and for each of those the
 * function, file and line. A NUL ends each. */
void lines_find(const struct lines *lines, uintptr_t address, struct frame *frame) {
    struct span rest = {lines->text, lines->text + lines->size};
    for (frame->source_count = 0; span_length(rest) && !frame->source_count;) {
        const char *heading = take_string(&rest);
        uint64_t found, count;
        if (!heading || !text_read_number(&heading, 16, &found) || !text_skip(&heading, " ") ||
            !text_read_number(&heading, 10, &count) || count > FRAME_MAX_SOURCES)
            return;
        for (struct source *source = frame->sources; source < frame->sources + count; source++) {
            source->function = take_string(&rest);
            source->file = take_string(&rest);
            const char *line = take_string(&rest);
            if (!line || !text_read_number(&line, 10, &source->line))
                return;
        }
        frame->source_count = found == address ? count : 0;
    }
}
