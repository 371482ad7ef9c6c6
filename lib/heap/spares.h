/* Empty slabs and plain blocks that a sweep has released, kept for the next requests of their size.
 * A program that allocates and frees at a steady rate is thereby spared jemalloc's work of merging
 * and splitting them, and finds its blocks' untouched pages where they were. Only about as many are
 * kept as were asked for in the last cycle. No lock is taken. */
#pragma once

#include "lib/heap/block.h"
#include "lib/heap/slab.h"

/* For start-up. */
void spares_create(void);

/* For the program's threads. The first returns what jemalloc_layer_claim does, and the second a
 * block that is yet to be entered. NULL if there is none. */
void *spares_take_objects(unsigned class_index, unsigned *first, uint64_t *objects);
void *spares_take_block(size_t size);

/* Says that jemalloc had to provide this many objects of a size class instead. */
void spares_note_claim(unsigned kind, size_t count);

/* The rest needs recycling_lock, which workers may share. */

/* Gives everything to jemalloc. */
void spares_flush(void);

/* Before a sweep releases anything. */
void spares_begin_cycle(void);

/* Every object of the slab is free. Both return false if jemalloc is to have it. */
bool spares_keep_slab(size_t page, page_entry entry);
bool spares_keep_block(void *block, size_t size);

/* Any thread: about how many bytes are kept. */
size_t spares_size(void);

/* For the child of a fork, which may not have waited for the lock. */
void spares_forget(void);
