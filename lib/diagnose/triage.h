/* Decides, for every report of a bug, whether it is written: it may be suppressed, or one too many
 * of its bug. For the program's threads, signal handlers included; it takes no lock. */
#pragma once

#include "lib/diagnose/frames.h"

#define TRIAGE_LIMIT 5 /* reports of one bug */

/* Returns whether the report is to be written, and then completes it. With no draft it has no
 * stacks, and needs no side stack. */
bool triage_judge(struct text *report, const char *kind, const struct draft *draft);

/* Whether this thread's last report was suppressed. */
bool triage_suppressed_last(void);
