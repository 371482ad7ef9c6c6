/* Ranges that the program says hold no pointer, and that sweeps therefore leave out. Any thread may
 * add and cancel, also in a signal handler. */
#pragma once

#include "platform/range_set.h"

#define MAX_EXCLUSIONS RANGE_SET_CAPACITY

/* Excludes the whole pages in the range, up to 1 TiB. Returns false if there is no room. */
bool exclusions_add(struct range range);

/* Cancels, whole, every exclusion that overlaps the range. */
void exclusions_cancel(struct range range);

/* Copies them out in order of their starts, and returns their number. */
size_t exclusions_list(struct range ranges[MAX_EXCLUSIONS]);
