/* Keeps the program's signals from our threads. Signal handlers may call it. */
#pragma once

#include <stdbool.h>

/* If the system call would signal one of them, sets errno as if that thread had ended. */
bool wrap_signal_refuses(long number, const long arguments[6]);
