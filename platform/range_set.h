/* A small set of page-aligned ranges that takes no lock. Usable anywhere, signal handlers included.
 * A range is cut short at 1 TiB. */
#pragma once

#include "platform/range.h"

#include <stdatomic.h>

#define RANGE_SET_CAPACITY 256

struct range_set {
    _Atomic uint64_t words[RANGE_SET_CAPACITY]; /* each a start and a length, or 0 */
    atomic_size_t used;                         /* no word from here on has ever been set */
};

/* Returns false if there is no room. */
bool range_set_add(struct range_set *set, struct range pages);

/* Removes the members that overlap the range, or only those that lie wholly within it. Returns
 * whether there were any. */
bool range_set_remove(struct range_set *set, struct range range, bool only_within);

bool range_set_overlaps(struct range_set *set, struct range range);

/* Copies them out in order of their starts, and returns their number. */
size_t range_set_list(struct range_set *set, struct range ranges[RANGE_SET_CAPACITY]);
