/* For a program that has opted out: the slow paths, which all calls then take, hand them to the
 * allocator that the program would have had without us. For the program's threads. */
#pragma once

#include "platform/range.h"

extern HIDDEN bool bypass_is_on;

/* For start-up, in place of the rest of it. Returns false if there is no other allocator. */
bool bypass_start(void);

void *bypass_allocate(size_t size, size_t alignment, bool zero);
void *bypass_resize(void *pointer, size_t size, size_t alignment, bool zero);
void bypass_free(void *pointer);
size_t bypass_size(const void *pointer);

/* The other allocator's function of this name, or NULL if it has none. *known keeps the answer. */
void *bypass_find(const char *name, void *_Atomic *known);
