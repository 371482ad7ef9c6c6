/* The kernel keeps each epoll registration's user data, usually a pointer, and hands it back with
 * every event. A whole sweep asks the kernel for all of it, which also covers raw system calls and
 * registrations that outlive a descriptor's close. A young one uses that answer, and a log of what
 * the program has set through libc since. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For start-up. */
void epoll_create_tables(void);

/* For the program's threads and signal handlers, after the kernel has taken the data. */
void epoll_note(uint64_t data);

/* For the leader, after it has scanned memory. Without `refresh` it asks the kernel only if the log
 * has grown long or is incomplete. It may raise a failure. */
uint64_t epoll_scan(bool refresh); /* returns the CPU time of asking the kernel */

/* For the leader: about how many nanoseconds the next epoll_scan will spend on asking. */
uint64_t epoll_expected_cost(bool refresh);

/* Reads the data from a line of an epoll descriptor's fdinfo; false for any other line. */
bool epoll_parse_line(const char *line, uint64_t *data);
