/* Says whether freed memory is behind a crash, and writes what else is pending before the process
 * dies. For relay.c, and so for signal handlers; none of this changes errno. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* For a fault that goes on to the program's handler, which may yet end the process. Makes no system
 * call and uses no thread-local data. Returns whether fault_report_now should follow. */
bool fault_note(const siginfo_t *info, void *context);

/* False if fault_before_death would do nothing, unless it is given a fault. */
bool fault_has_business(void);

/* False if the calling thread is not within the program's handler of a fault. */
bool fault_may_be_in_handler(void);

/* These two need what last_words_run does. Outside a relay they take NULL, and look for a fault
 * whose handler is running. The first leaves other findings pending. */
void fault_report_now(const siginfo_t *info, void *context);
void fault_before_death(const siginfo_t *info, void *context);

/* So does this, which is for the thread whose `assert` at `code` has just failed. */
void fault_explain_assertion(uintptr_t code);
