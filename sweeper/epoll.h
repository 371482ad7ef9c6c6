/* The kernel keeps each epoll registration's user data, usually a pointer, and hands it back with
 * every event. This asks the kernel for all of it, so it also covers raw system calls and
 * registrations that outlive a descriptor's close. For the leader of a sweep. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Scans the data of every epoll instance that the program has open, or raises a failure. */
void epoll_scan(void);

/* Reads the data from a line of an epoll descriptor's fdinfo; false for any other line. */
bool epoll_parse_line(const char *line, uint64_t *data);
