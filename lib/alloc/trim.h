/* Gives freed memory back to the system when the program asks. For its threads. */
#pragma once

#include <stdbool.h>

/* Returns whether any page was given back. */
bool trim_heap(void);
