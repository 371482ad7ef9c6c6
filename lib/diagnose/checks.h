/* For a program built by `minesweeper cc`: marks freed objects in the bytes that its checks read,
 * and reports the accesses that they catch. See check/link.h. */
#pragma once

/* For start-up. Does nothing in any other program. */
void checks_start(void);
