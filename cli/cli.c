#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void warn_list(const char *format, va_list arguments) {
    char plain[2048], buffer[4096];
    (void)vsnprintf(plain, sizeof plain, format, arguments);
    struct text line = text_start(buffer, sizeof buffer);
    text_add_printable(&line, plain);
    (void)fflush(stdout);
    (void)fprintf(stderr, "minesweeper: %s\n", buffer);
}

void cli_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    warn_list(format, arguments);
    va_end(arguments);
}

void cli_fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    warn_list(format, arguments);
    va_end(arguments);
    exit(status);
}

char *cli_format(const char *format, ...) {
    char *result;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&result, format, arguments);
    va_end(arguments);
    if (length < 0)
        cli_fail(EXIT_FAILURE, "out of memory");
    return result;
}

int cli_next_option(const struct command *command, int argc, char **argv, const char *letters,
                    const struct option *names) {
    const char *word = optind < argc ? argv[optind] : "";
    if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
        (void)fputs(command->help, stdout);
        exit(EXIT_SUCCESS);
    }
    char spec[16];
    (void)snprintf(spec, sizeof spec, "+:%s", letters);
    int letter = getopt_long(argc, argv, spec, names ? names : &(struct option){0}, NULL);
    if (letter == '?' || letter == ':')
        cli_fail(EXIT_USAGE, "%s '%s'; try 'minesweeper %s --help'",
                 letter == '?' ? "unknown option" : "missing value for", word, command->name);
    return letter;
}

void cli_exec(char **argv) {
    execvp(argv[0], argv);
    cli_fail(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s", argv[0],
             strerror(errno));
}

void *cli_grow(void *array, size_t count, size_t size) {
    if ((count & (count - 1)) == 0)
        array = reallocarray(array, count ? 2 * count : 1, size);
    if (!array)
        cli_fail(EXIT_CANNOT_TELL, "out of memory");
    memset((char *)array + count * size, 0, size);
    return array;
}

FILE *cli_start_draft(struct draft *draft) {
    draft->stream = open_memstream(&draft->data, &draft->size);
    if (!draft->stream)
        cli_fail(EXIT_CANNOT_TELL, "out of memory");
    return draft->stream;
}

void cli_replace_file(const char *path, struct draft *draft, unsigned mode) {
    if (ferror(draft->stream) || fclose(draft->stream) != 0)
        cli_fail(EXIT_CANNOT_TELL, "out of memory");
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        cli_fail(EXIT_CANNOT_TELL, "cannot replace %s: it is not a regular file", path);
    char *next = cli_format("%s.XXXXXX", path);
    int descriptor = mkstemp(next);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file || fchmod(descriptor, mode) != 0 ||
        fwrite(draft->data, 1, draft->size, file) != draft->size || fclose(file) != 0 ||
        rename(next, path) != 0) {
        int error = errno;
        if (descriptor >= 0)
            unlink(next);
        cli_fail(EXIT_CANNOT_TELL, "cannot write %s: %s", path, strerror(error));
    }
    free(next);
    free(draft->data);
}
