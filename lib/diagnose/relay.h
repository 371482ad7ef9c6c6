/* Stands between the kernel and the program's actions for SIGSEGV, SIGBUS and SIGABRT.
 *
 * The kernel holds the program's own flags and mask, with a relay in the handler's place. A relay
 * tells fault.h, and then jumps to the handler, which finds the stack as the kernel left it; or it
 * lets the process die, if it stands for SIG_DFL. A relay stands for the same action for ever. So
 * nothing here goes out of step with the kernel in a vfork child, or when a program reads an action
 * behind our back and later calls or restores it. SIG_IGN gets no relay, and is inherited by exec.
 *
 * Signal handlers may call all of this, and none of it changes errno. */
#pragma once

#include "platform/action.h"

#include <limits.h>

/* For start-up, once the watchers are there. */
void relay_start(void);

/* Leaves all actions to the program from here on. */
void relay_stop(void);

/* Call after sandbox_add and before the filter is in force. Stops if a relay could not then let the
 * process die in the right way. */
void relay_heed_filters(void);

/* Around a call that sets an action. The first puts the program's own back, and returns a ticket.
 */
bool relay_withdraw(int number);
void relay_return(int number, bool ticket);

/* Turns an action that the kernel has given into the one that the program set. */
void relay_unveil(struct action *action);

/* Call before sending a signal. If it is fatal to this process, it may reach another thread than
 * the one that has crashed. */
#define RELAY_SELF LONG_MAX
void relay_before_signal(long process, int number);
void relay_before_abort(void);

/* For an `assert` that has failed, with the return address of its call. */
void relay_before_assertion(uintptr_t code);

/* A program's handler may end the process that way too. */
void relay_before_exit(void);
