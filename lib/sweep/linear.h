/* marking=linear: every live object is scanned, in one pass over the heap. */
#pragma once

#include "lib/sweep/marking.h"

extern HIDDEN const struct marking linear_marking;

/* For workers. A pointer to this offset was found: its object is no candidate any more, and is
 * scanned. */
void linear_pin(void *worker, size_t offset);
