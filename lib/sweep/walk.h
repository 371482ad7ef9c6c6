/* Visits the heap's slabs and large blocks, in parallel. For the leader. */
#pragma once

#include "lib/heap/heap.h"

/* Gets the first page of a slab or block. The walk returns the sum of the results. */
typedef size_t walk_fn(size_t page, page_entry entry);

/* Visits those that start in the heap's first `size` bytes. */
size_t walk_heap(size_t size, walk_fn *visit);

/* For start-up. */
void walk_create(void);

/* The same for the parts that held young objects at the last call of the first function. If that
 * returns false, there was no memory for its list. */
bool walk_choose_young(size_t size);
size_t walk_young(size_t size, walk_fn *visit);
