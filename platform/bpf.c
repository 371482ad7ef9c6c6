#include "platform/bpf.h"

#include <string.h>

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b) {
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return a / b;
    case BPF_OR:
        return a | b;
    case BPF_AND:
        return a & b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << (b & 31);
    case BPF_RSH:
        return a >> (b & 31);
    default:
        return -a;
    }
}

static uint32_t jump_distance(struct sock_filter step, uint32_t a, uint32_t b) {
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return a == b ? step.jt : step.jf;
    case BPF_JGT:
        return a > b ? step.jt : step.jf;
    case BPF_JGE:
        return a >= b ? step.jt : step.jf;
    case BPF_JSET:
        return a & b ? step.jt : step.jf;
    default:
        return step.k;
    }
}

static uint32_t load(struct sock_filter step, const struct seccomp_data *call,
                     const uint32_t *memory) {
    uint32_t value = step.k;
    if (BPF_MODE(step.code) == BPF_MEM)
        value = memory[step.k % BPF_MEMWORDS];
    else if (BPF_MODE(step.code) == BPF_LEN)
        value = sizeof *call;
    else if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof value)
        memcpy(&value, (const char *)call + step.k, sizeof value);
    return value;
}

uint32_t bpf_run(const struct sock_filter *code, unsigned length, const struct seccomp_data *call) {
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < length; at++) {
        struct sock_filter step = code[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            a = load(step, call, memory);
            break;
        case BPF_LDX:
            x = load(step, call, memory);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[step.k % BPF_MEMWORDS] = BPF_CLASS(step.code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            if (BPF_OP(step.code) == BPF_DIV && operand == 0)
                return SECCOMP_RET_KILL;
            a = calculate(BPF_OP(step.code), a, operand);
            break;
        case BPF_JMP:
            at += jump_distance(step, a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? a : step.k;
        default:
            a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL;
}
