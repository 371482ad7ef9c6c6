/* The configuration file; docs/configuration.md describes it. For start-up and for the command:
 * not thread-safe, and it allocates nothing. */
#pragma once

#include "lib/base/options.h"

#define CONFIG_DEFAULT_PATH "/etc/minesweeper.conf"
#define CONFIG_MAX_SIZE (64 * KIB)

/* The paths that a section's name is compared with. Either may be NULL. */
struct program {
    const char *started_as, *executable;
};

/* Applies the lines that concern the program, or all lines if that is NULL. `path` is only named in
 * complaints. The size is at most CONFIG_MAX_SIZE. */
void config_apply(struct options *result, struct span content, const char *path,
                  const struct program *program, complain_fn *complain);

/* Calls visit for each line that has more than a comment, of this file or one like it. */
typedef void config_line_fn(void *context, struct span line, const struct complaints *complaints);
void config_each_line(struct span content, const char *path, complain_fn *complain,
                      config_line_fn *visit, void *context);

/* Reads the file at `path`, and returns its content. With NULL or "", it reads the default file,
 * which need not exist. A file that cannot be read whole gets a complaint, and counts as empty. */
struct span config_read(const char **path, complain_fn *complain);
