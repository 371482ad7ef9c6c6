/* Shows the program its own signal actions, where relay.h has put ours. Signal handlers may call
 * it. */
#pragma once

/* Makes the rt_sigaction system call through `call`. */
long wrap_action_call(long (*call)(long number, const long arguments[6]), const long arguments[6]);
