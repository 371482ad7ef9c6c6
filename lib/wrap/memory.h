/* Sweeps read the heap in place and keep their plan, so they must hear of what the program does to
 * its mappings. Signal handlers may call all of this. */
#pragma once

/* Call these before and after making a system call; they ignore those that change no mapping.
 * `result` is -1 for a failure. */
void wrap_memory_announce(long number, const long arguments[6]);
void wrap_memory_conclude(long number, const long arguments[6], long result);
