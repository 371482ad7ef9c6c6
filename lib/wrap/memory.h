/* Sweeps read the heap in place and keep their plan, so they must hear of what the program does to
 * its mappings. Signal handlers may call all of this. */
#pragma once

#include <stdint.h>

/* Call these before and after making a system call; they ignore those that change no mapping.
 * `result` is -1 for a failure, and `ticket` is what the first has returned. */
uint64_t wrap_memory_announce(long number, const long arguments[6]);
void wrap_memory_conclude(long number, const long arguments[6], long result, uint64_t ticket);
