/* Keeps the program's rate of freeing and the sweeps in step. For the program's threads. It does
 * not allocate, take a glibc lock or change errno. */
#pragma once

/* After counting freed bytes: starts a sweep if one is due, and helps or waits, for a bounded time,
 * if the program has outrun the sweeps. */
void throttle_keep_pace(void);
