/* instruction.h for AArch64. */
#include "platform/instruction.h"

#include <string.h>
#include <ucontext.h>

/* In most fields, the stack pointer's number stands for zero instead. */
enum { SP = 31 };
const unsigned register_of_stack = SP, register_of_argument = 0;
const uint32_t registers_preserved = 0xbff80000;

struct registers registers_at_signal(const void *context) {
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    struct registers registers = {.known = UINT32_MAX, .values[SP] = machine->sp};
    memcpy(registers.values, machine->regs, sizeof machine->regs);
    return registers;
}

static uint8_t register_at(uint32_t word, int first) {
    return word >> first & 31;
}

static uint8_t unless_zero(uint8_t number) {
    return number == SP ? REGISTER_NONE : number;
}

static uintptr_t signed_at(uint32_t word, int first, int count) {
    return (uintptr_t)((int64_t)((uint64_t)word << (64 - first - count)) >> (64 - count));
}

static void decode_flow(uint32_t word, struct instruction *result) {
    result->gives = GIVES_OPERAND;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        result->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        result->displacement = result->address + 4 * signed_at(word, 0, 26);
    } else if ((word & 0x7c000000) == 0x34000000 || word >> 24 == 0x54) { /* cbz, tbz, b.cond */
        result->flow = FLOW_BRANCH;
        result->displacement = result->address + 4 * signed_at(word, 5, word >> 25 & 1 ? 14 : 19);
    } else if ((word & 0xfec00000) == 0xd6000000) { /* br, blr */
        result->flow = word >> 21 & 1 ? FLOW_CALL : FLOW_JUMP;
        result->base = register_at(word, 5);
    } else { /* ret, brk, and system instructions */
        result->gives = GIVES_UNKNOWN;
        result->flow = word >> 25 == 0x6b || word >> 21 == 0x6a1 ? FLOW_END : FLOW_ON;
        result->writes = REGISTER_BIT(unless_zero(register_at(word, 0))) | (word >> 24 == 0xd4);
    }
}

static void decode_access(uint32_t word, struct instruction *result) {
    bool is_pair = (word >> 27 & 7) == 5, is_single = (word >> 27 & 7) == 7;
    bool is_vector = word >> 26 & 1, loads = word >> 22 & (is_single && !is_vector ? 3 : 1);
    unsigned shift = word >> 30, form = word >> 10 & 3;
    bool moves_base = false, moves_after = false;
    result->base = register_at(word, 5);
    result->accesses = (is_pair || is_single) && (word & 0xc4c00000) != 0xc0800000; /* no prfm */
    if (is_pair) {
        shift = is_vector ? 2 + shift : 2 + shift / 2;
        result->displacement = signed_at(word, 15, 7) << shift;
        moves_base = word >> 23 & 1;
        moves_after = (word >> 23 & 3) == 1;
    } else if (is_single && word >> 24 & 1) {
        result->displacement = (word >> 10 & 0xfff) << (is_vector && word >> 23 & 1 ? 4 : shift);
    } else if (is_single && !(word >> 21 & 1)) {
        result->displacement = signed_at(word, 12, 9);
        moves_base = form & 1;
        moves_after = form == 1;
    } else if (is_single && form == 2) {
        result->index = unless_zero(register_at(word, 16));
        result->scale = (uint8_t)(word >> 12 & 1 ? 1 << shift : 1);
    } else { /* atomics, literals and the like */
        result->writes = REGISTER_BIT(unless_zero(register_at(word, 0)));
        return;
    }
    result->displacement = moves_after ? 0 : result->displacement;
    result->writes = moves_base ? REGISTER_BIT(result->base) : 0;
    if (!loads || is_vector || !result->accesses)
        return;
    result->destination = unless_zero(register_at(word, 0));
    result->writes |= REGISTER_BIT(result->destination) |
                      (is_pair ? REGISTER_BIT(unless_zero(register_at(word, 10))) : 0);
    result->gives = shift == 3 ? GIVES_WORD_THERE : GIVES_UNKNOWN;
}

static void decode_arithmetic(uint32_t word, struct instruction *result) {
    result->destination = unless_zero(register_at(word, 0));
    result->gives = GIVES_OPERAND;
    if ((word & 0xbf800000) == 0x91000000) { /* add, sub */
        uintptr_t amount = (word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
        result->destination = register_at(word, 0);
        result->base = register_at(word, 5);
        result->displacement = word >> 30 & 1 ? -amount : amount;
    } else if ((word & 0x9f000000) == 0x90000000) { /* adrp */
        result->displacement = align_down(result->address, 4 * KIB) +
                               (signed_at(word, 5, 19) << 14 | (word >> 29 & 3) << 12);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
        result->base = unless_zero(register_at(word, 16));
    } else if ((word & 0xffe0e000) == 0x8b000000) { /* add, with a small shift */
        result->base = unless_zero(register_at(word, 5));
        result->index = unless_zero(register_at(word, 16));
        result->scale = (uint8_t)(1 << (word >> 10 & 7));
    } else {
        result->gives = GIVES_UNKNOWN;
    }
    result->writes = REGISTER_BIT(result->destination);
}

struct instruction instruction_decode(const uint8_t *code, uintptr_t address) {
    uint32_t word;
    memcpy(&word, code, sizeof word);
    struct instruction result = {.address = address,
                                 .size = sizeof word,
                                 .base = REGISTER_NONE,
                                 .index = REGISTER_NONE,
                                 .scale = 1,
                                 .destination = REGISTER_NONE};
    if ((word >> 26 & 7) == 5)
        decode_flow(word, &result);
    else if ((word & 0x0a000000) == 0x08000000)
        decode_access(word, &result);
    else
        decode_arithmetic(word, &result);
    return result;
}
