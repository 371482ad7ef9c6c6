/* Tells file systems that keep their files in memory from those on a disk. The rules of file.h
 * apply. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The device is numbered as in struct mapping. False for one that is not mounted here. */
bool mounts_is_in_memory(uint64_t device);
