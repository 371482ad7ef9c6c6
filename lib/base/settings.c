#include "lib/base/settings.h"

#include "lib/base/config.h"
#include "lib/base/log.h"
#include "lib/base/report.h"
#include "lib/base/suppressions.h"
#include "platform/sys.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Where the kernel put argc; the arguments and the environment follow. */
extern long *__libc_stack_end;

/* `environ` is not set until libc's own constructor has run. */
static const char *read_variable(const char *prefix) {
    if (getauxval(AT_SECURE))
        return NULL;
    char **variable = environ ? environ : (char **)(__libc_stack_end + *__libc_stack_end + 2);
    for (size_t length = strlen(prefix); *variable; variable++)
        if (strncmp(*variable, prefix, length) == 0)
            return *variable + length;
    return NULL;
}

static void complain(const char *problem, const char *outcome) {
    report_line("%s; %s", problem, outcome);
}

static void apply_file(void) {
    static char executable[PATH_MAX];
    const char *path = read_variable("MINESWEEPER_CONFIG=");
    struct span content = config_read(&path, complain);
    if (!span_length(content))
        return;
    SYS(readlinkat, AT_FDCWD, "/proc/self/exe", executable, sizeof executable - 1);
    /* Whoever starts a set-uid program chooses the name that it is started by. */
    struct program program = {getauxval(AT_SECURE) ? NULL : (const char *)getauxval(AT_EXECFN),
                              executable[0] ? executable : NULL};
    config_apply(&options, content, path, &program, complain);
}

/* They choose its working directory too. */
static void require_absolute(char *path) {
    if (path[0] && path[0] != '/' && getauxval(AT_SECURE)) {
        report_line("a set-uid program uses no relative path; %s ignored", path);
        path[0] = '\0';
    }
}

void settings_load(void) {
    options_reset(&options);
    apply_file();
    options_apply(&options, read_variable("MINESWEEPER_OPTIONS="), complain);
    require_absolute(options.stats);
    require_absolute(options.log);
    require_absolute(options.suppressions);
    if (options.dangling && !options.backtraces)
        options.backtraces = 1;
    log_start();
    suppressions_load(options.suppressions, complain);
}
