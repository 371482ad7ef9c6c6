/* Copies a saved log to standard output, adding what is known of its frames. All else in it, such
 * as the program's own output or what a log daemon put before each line, stays as it is. */
#pragma once

#include "lib/base/span.h"

/* Each of these is given the rest of the log, from the start of a line. If it knows what is there,
 * it writes that, moves past it and returns true. */
bool logs_copy_text_frame(struct span *rest);
bool logs_copy_json_report(struct span *rest);
