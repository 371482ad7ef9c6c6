/* One-line messages. None of this allocates or changes errno. */
#pragma once

#include "platform/text.h"
#include "sweeper/failure.h"

/* For the program's threads. */
__attribute__((format(printf, 1, 2))) void report_line(const char *format, ...);
void report_briefly(const char *kind, const char *message);

/* For the leader. Each of these warns once, when a program's thread next calls report_pending. */
void report_failed_sweep(struct failure failure);
void report_tracking_unavailable(void);
void report_pending(void);

/* For the child of a fork. */
void report_forget(void);
