/* Turns an offset in a module into functions, files and lines. */
#pragma once

#include "lib/base/frame.h"

/* Fills in the sources, given the module and offset. Returns false, and gives none, if nothing is
 * known. The build id may be empty. */
bool sources_find(struct frame *frame, const char *build_id);
