/* minesweeper symbolize. The work is done by cli/symbolizer, which needs more libraries. */
#include "cli/launch.h"
#include "lib/base/frame.h"

#include <dlfcn.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

static int symbolize(int argc, char **argv) {
    static const struct option names[] = {{"debug-dir", required_argument, NULL, 'd'}, {0}};
    char *words[argc + 3];
    words[0] = cli_format("%s/" FRAME_SYMBOLIZER, launch_library_folder());
    words[1] = "--log";
    words[2] = NULL;
    int count = 3;
    while (optind < argc) {
        if (cli_next_option(&symbolize_command, argc, argv, "d:", names) != -1)
            words[count++] = optarg;
        else if (optind < argc && words[2])
            cli_fail(EXIT_USAGE, "unexpected argument '%s'", argv[optind]);
        else if (optind < argc)
            words[2] = argv[optind++];
    }
    words[2] = words[2] ? words[2] : "-";
    words[count] = NULL;
    if (access(words[0], F_OK) != 0)
        cli_fail(EXIT_NOT_FOUND, "%s is missing: building it needs libdw-dev and libjson-c-dev",
                 words[0]);
    if (!dlopen("libdw.so.1", RTLD_LAZY))
        cli_fail(EXIT_NOT_FOUND, "symbolize needs elfutils' libdw (package libdw1): %s", dlerror());
    cli_exec(words);
}

const struct command symbolize_command = {
    "symbolize", "add files, lines and inlined functions to a saved log",
    "Usage: minesweeper symbolize [-d FOLDER]... [LOG]\n\n"
    "Copies a text or JSON log, or standard input, and completes the frames of its reports. Files\n"
    "are matched by build id: in the folders, at the paths in the log, and under "
    "/usr/lib/debug.\n\n"
    "  -d, --debug-dir FOLDER  has programs or debug files, under any names and at any depth\n\n"
    "The exit status is 1 if a file was refused for being another build; the log is still whole.\n",
    symbolize};
