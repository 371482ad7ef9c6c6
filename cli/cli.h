/* What the parts of the `minesweeper` command share. */
#pragma once

#include "lib/base/options.h"

enum { EXIT_USAGE = 2, EXIT_CANNOT_TELL = 3, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct command {
    const char *name, *summary, *help;
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
};
extern const struct command run_command, status_command, doctor_command, options_command,
    cc_command, symbolize_command;

/* Both write one line to standard error; the second then exits. */
__attribute__((format(printf, 1, 2))) void cli_warn(const char *format, ...);
__attribute__((format(printf, 2, 3))) _Noreturn void cli_fail(int status, const char *format, ...);

/* Never NULL. Nothing is freed: the command ends, or becomes another program, soon enough. */
__attribute__((format(printf, 1, 2))) char *cli_format(const char *format, ...);

/* getopt_long, stopping at the first operand. It deals with --help and with mistakes itself. */
struct option;
int cli_next_option(const struct command *command, int argc, char **argv, const char *letters,
                    const struct option *names);

/* Becomes the program, or fails as a shell would. */
_Noreturn void cli_exec(char **argv);
