/* The block in the library's data that `minesweeper status` reads from outside, as a debugger
 * would. It names its own fields, so any release of the command can read any library's: fields may
 * be added, but these layouts are fixed. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define STATUS_MAGIC "minesweeper-st1"
#define STATUS_PROTECTED "protected"

/* The texts follow the header, and the numbers follow them. */
struct status_header {
    _Alignas(16) char magic[16];
    const void *self; /* tells the block from a copy of it */
    uint32_t text_count, number_count;
};

struct status_text {
    char name[32], value[128];
};

struct status_number {
    char name[31];
    uint8_t is_gauge; /* it can fall */
    _Atomic uint64_t value;
};

/* Follows the numbers, except in the first release. A child that has not run the fork handlers, or
 * that shares its parent's memory, shows numbers that are not its own. */
#define STATUS_OWNER_MAGIC "counted-for"
struct status_owner {
    char magic[12];
    _Atomic int32_t process; /* as getpid gives it; unknown unless positive */
};
