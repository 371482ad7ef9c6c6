/* The file of suppressions: lines of KIND:PATTERN, as the sanitizers have them. docs/reports.md
 * describes it. Nothing here allocates. */
#pragma once

#include "lib/base/options.h"

/* For start-up and the command. A wrong line gets a complaint, and the others still apply. */
void suppressions_load(const char *path, complain_fn *complain);

/* The rest is for any thread. */
bool suppressions_exist(const char *kind);

/* Whether a line for this kind of report matches the name. */
bool suppressions_match(const char *kind, const char *name);
