/* Says whether freed memory is behind a crash, and writes what else is pending before the process
 * dies. For relay.c, and so for signal handlers; none of this changes errno. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* For the start-up of a feature that makes freed memory fault. Such a fault is then reported even
 * if the program's handler recovers from it. */
void fault_start(void);

/* For a fault that goes on to the program's handler, which may yet end the process. Makes no system
 * call and uses no thread-local data. Returns whether fault_report_now should follow. */
bool fault_note(const siginfo_t *info, void *context);

/* False if fault_before_death would do nothing, unless it is given a fault. */
bool fault_has_business(void);

/* These two need what last_words_run does. The second takes NULL outside a handler. */
void fault_report_now(const siginfo_t *info, void *context);
void fault_before_death(const siginfo_t *info, void *context);
