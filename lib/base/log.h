/* Writes reports, as text or JSON lines, to standard error, the log file or syslog. For the
 * program's threads: workers do not have its descriptors. None of this allocates or changes errno.
 *
 * A report is built once for both formats. Each call adds to one of them and leaves the other
 * alone, and all of them escape their strings. */
#pragma once

#include "platform/text.h"

/* For start-up, once the options are known, and for the child of a fork. */
void log_start(void);

/* Expands %p, and starts a relative path from the directory where the process began. */
void log_expand_path(struct text *path, const char *pattern);

/* Both formats. `report` is empty, and has room for 1 KiB or more. */
void log_open(struct text *report, const char *kind, const char *message);
void log_close(struct text *report);

/* Any kind but "message" is a bug's. log_close passes each such report to the judge, who may add to
 * it, and returns whether it is written. For start-up. */
typedef bool log_judge_fn(struct text *report, const char *kind);
void log_set_judge(log_judge_fn *function);

/* The kind of the bug's report that this thread has open. */
const char *log_open_kind(void);

/* The status to exit with: the option exit_code, if this very process has reported a bug. Safe in
 * signal handlers and after vfork. */
int log_exit_status(int status);

/* Text only: a line below the first. */
__attribute__((format(printf, 3, 4))) void log_line(struct text *report, int indent,
                                                    const char *format, ...);

/* JSON only. In an array, the key is NULL. */
void log_string(struct text *report, const char *key, const char *value);
void log_number(struct text *report, const char *key, size_t value);
void log_address(struct text *report, const char *key, uintptr_t value);
void log_enter(struct text *report, const char *key, const char *bracket);
void log_leave(struct text *report, const char *bracket);
