/* Just enough about an instruction to tell which memory it has read. Registers have their DWARF
 * numbers. Usable anywhere. */
#pragma once

#include "platform/range.h"

#define REGISTER_COUNT 32
#define REGISTER_NONE REGISTER_COUNT
#define REGISTER_BIT(number) ((uint32_t)((uint64_t)1 << (number)))

/* The stack pointer, a call's first argument, and all registers that a call preserves. */
extern HIDDEN const unsigned register_of_stack, register_of_argument;
extern HIDDEN const uint32_t registers_preserved;

struct registers {
    uint32_t known;
    uintptr_t values[REGISTER_COUNT];
};

/* Given a signal handler's third argument. */
struct registers registers_at_signal(const void *context);

struct instruction {
    uintptr_t address;
    uint8_t size;
    enum { FLOW_ON, FLOW_BRANCH, FLOW_JUMP, FLOW_CALL, FLOW_END } flow;
    uint32_t writes; /* registers */

    /* The operand is base + index * scale + displacement. */
    uint8_t base, index, scale;
    uintptr_t displacement;
    bool accesses; /* the memory there */

    /* What goes to `destination`; or else, where the flow goes. */
    enum { GIVES_UNKNOWN, GIVES_OPERAND, GIVES_WORD_THERE } gives;
    uint8_t destination;
};

/* Reads no more than this many bytes. */
#define INSTRUCTION_REACH 32

/* `code` is a copy of what lies at `address`. Any bytes give some instruction. */
struct instruction instruction_decode(const uint8_t *code, uintptr_t address);
