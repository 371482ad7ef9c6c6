/* libc's memset and memcpy, which are tuned for each CPU, for the content of the program's objects.
 * Only the program's threads may call them; the plain names lead to platform/strings.c. */
#pragma once

#include <stddef.h>

void *bulk_set(void *start, int value, size_t size) __asm__("__real_memset");
void *bulk_copy(void *to, const void *from, size_t size) __asm__("__real_memcpy");
