/* Programs protect, unmap and map over pages inside their own blocks, which sweeps read in place.
 * The wrappers warn the sweep first. Signal handlers may call all of this. */
#pragma once

/* Call before making this system call; it ignores those that leave the heap readable. */
void wrap_memory_announce(long number, const long arguments[6]);
