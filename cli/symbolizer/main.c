/* minesweeper-symbolize: does the work of `minesweeper symbolize`, and answers the library's
 * questions. It is given checked arguments:
 *
 *     --frames FRAME...      see lib/diagnose/lines.c
 *     --log FILE FOLDER...   the file may be a dash
 */
#include "cli/cli.h"
#include "cli/symbolizer/logs.h"
#include "cli/symbolizer/modules.h"
#include "cli/symbolizer/sources.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_LOG GIB

static void answer(const char *question) {
    char *rest;
    size_t address = strtoull(question, &rest, 16);
    struct frame frame = {.offset = strtoull(rest, &rest, 16)};
    const char *build_id = strtok_r(rest, " ", &rest);
    frame.module = rest;
    if (!build_id || !sources_find(&frame, strcmp(build_id, "-") ? build_id : ""))
        return;
    printf("%zx %zu%c", address, frame.source_count, 0);
    for (const struct source *at = frame.sources; at < frame.sources + frame.source_count; at++)
        printf("%s%c%s%c%zu%c", at->function, 0, at->file, 0, (size_t)at->line, 0);
    (void)fflush(stdout); /* the next module may be broken */
}

static char *resize(char *memory, size_t size) {
    memory = realloc(memory, size);
    if (!memory)
        cli_fail(EXIT_FAILURE, "out of memory");
    return memory;
}

/* PowerShell's redirection saves UTF-16. */
static struct span decode(char *content, size_t size, const char *path) {
    if (size < 2 || (memcmp(content, "\xff\xfe", 2) != 0 && memcmp(content, "\xfe\xff", 2) != 0))
        return (struct span){content, content + size};
    size_t room = 2 * size;
    char *start = resize(NULL, room), *end = start;
    if (iconv(iconv_open("UTF-8", "UTF-16"), &content, &size, &end, &room) == (size_t)-1)
        cli_fail(EXIT_USAGE, "cannot read %s as UTF-16: %s", path, strerror(errno));
    return (struct span){start, end};
}

static struct span read_log(const char *path) {
    FILE *file = strcmp(path, "-") ? fopen(path, "r") : stdin;
    struct stat status;
    if (!file || fstat(fileno(file), &status) != 0)
        cli_fail(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
    char *content = NULL;
    size_t size = 0;
    for (size_t capacity = 0; size == capacity; size += fread(content + size, 1, MIB, file)) {
        if (max_size(size, (size_t)status.st_size) >= MAX_LOG)
            cli_fail(EXIT_USAGE, "%s is too large: cut it into parts of under 1 GiB", path);
        content = resize(content, capacity += MIB);
    }
    if (ferror(file))
        cli_fail(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
    (void)fclose(file);
    struct span log = decode(content, size, path);
    if (memchr(log.start, '\0', min_size(span_length(log), 64)))
        cli_fail(EXIT_USAGE, "%s is not text: unpack it, or save it as UTF-8", path);
    return log;
}

static int copy_log(const char *path) {
    for (struct span rest = read_log(path); span_length(rest);) {
        if (logs_copy_json_report(&rest) || logs_copy_text_frame(&rest))
            continue;
        const char *start = span_cut(&rest, "\n").start;
        (void)fwrite(start, 1, (size_t)(rest.start - start), stdout);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        cli_fail(EXIT_CANNOT_TELL, "cannot write the output: %s", strerror(errno));
    return modules_explain() ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    if (argc >= 2 && !strcmp(argv[1], "--frames")) {
        for (int i = 2; i < argc; i++)
            answer(argv[i]);
        return EXIT_SUCCESS;
    }
    if (argc < 3 || strcmp(argv[1], "--log") != 0)
        cli_fail(EXIT_USAGE, "this program is for 'minesweeper symbolize' to run");
    for (int i = 3; i < argc; i++)
        modules_add_folder(argv[i]);
    return copy_log(argv[2]);
}
