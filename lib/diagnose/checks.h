/* For a program built by `minesweeper cc`: marks freed objects in the bytes that its checks read,
 * and reports the accesses that they catch. See check/link.h. */
#pragma once

#include <stdbool.h>

/* For start-up. Does nothing in any other program. */
void checks_start(void);

/* Whether the program was built with --tags. */
bool checks_use_tags(void);
