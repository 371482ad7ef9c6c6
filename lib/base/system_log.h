/* Sends reports to the system's log daemon, without syslog(3), which allocates, takes a lock and
 * shares its settings with the program. For log.c. */
#pragma once

#include "platform/text.h"

/* Sends each line of the report as a message, under the program's name. Returns 0 or -errno. */
long system_log_send(const struct text *report, bool is_bug);
