/* The block in the library's data that `minesweeper status` reads from outside, as a debugger
 * would. It names its own fields, so any release of the command can read any library's: fields may
 * be added, but these three layouts are fixed. */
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
