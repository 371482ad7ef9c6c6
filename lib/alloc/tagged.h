/* With memory tags, the quick ways to allocate and free an object of less than a page. Each does
 * nothing, and returns NULL or false, where there is more to do. For the program's threads. */
#pragma once

#include "platform/range.h"

void *tagged_allocate(size_t size, bool zero);
bool tagged_free(void *pointer);
