/* check_writes: free leaves an object zero, so a byte that is not was written after it. Objects are
 * looked at when they are released, and in every sweep that finds them pinned, and
 * before a crash. */
#pragma once

/* For start-up. */
void writes_start(void);
