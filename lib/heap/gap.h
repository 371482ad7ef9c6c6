/* A small object of whole pages that is aligned to a page needs a whole further page, only so that
 * a pointer just past its end points into it. That page is its gap: the program may not use it,
 * nothing touches it, and so it takes no memory. For the program's threads. */
#pragma once

#include "lib/heap/object.h"

/* Whether a small object for this request gets a gap. Its usable size is then `size`. */
bool gap_suits(size_t size, size_t alignment);

/* For an object that has just been handed out. */
void gap_open(void *pointer);

/* For one without a gap that is being freed: its last page may have been used. */
void gap_note_filled(const void *pointer);
