/* instruction.h for x86-64. */
#include "platform/instruction.h"

#include <string.h>
#include <ucontext.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP };
const unsigned register_of_stack = RSP, register_of_argument = RDI;
const uint32_t registers_preserved = 1 << RBX | 1 << RBP | 1 << RSP | 0xf000;

static uint8_t dwarf(unsigned number) {
    static const uint8_t first[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};
    return number < 8 ? first[number] : (uint8_t)number;
}

struct registers registers_at_signal(const void *context) {
    static const int places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    struct registers registers = {.known = 0xffff};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        registers.values[i] =
            (uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[places[i]];
    return registers;
}

/* By opcode, without and then with 0x0f before it.
 *
 * What follows it: an immediate of 1 byte (b), 2 (w), 2 or 4 (z), up to 8 (v) or 8 (q); or a ModRM
 * byte, alone (M) or with such an immediate (B, Z).
 *
 * What it writes: ModRM's register (r), its operand (m), both and %rax (x), the opcode's register
 * (o), that and %rsp (p), %rsp (s), %rax and %rdx (a), or who knows what (*). Or that it may branch
 * (?), jumps (j), calls (c), or goes nowhere that can be told (e). */
/* clang-format off */
static const char layouts[] =
    "MMMMbz..MMMMbz..MMMMbz..MMMMbz.." "MMMMbz..MMMMbz..MMMMbz..MMMMbz.."
    "................................" "...M....zZbB....bbbbbbbbbbbbbbbb"
    "BZ.BMMMMMMMMMMMM................" "qqqq....bz......bbbbbbbbvvvvvvvv"
    "BBw...BZw.w..b..MMMM....MMMMMMMM" "bbbbbbbbzz.b..........MM......MM"
    "MMMM.........M..MMMMMMMMMMMMMMMM" "MMMM....MMMMMMMM................"
    "MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMMBBBBMMM.MMMMMMMM"
    "zzzzzzzzzzzzzzzzMMMMMMMMMMMMMMMM" "...MBM.....MBMMMMMMMMMMMMMBMMMMM"
    "MMBMBBBM........MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMM";
static const char effects[] =
    "mmrraa..mmrraa..mmrraa..mmrraa.." "mmrraa..mmrraa..mmrraa.........."
    "................sssssssspppppppp" "...r....srsr****????????????????"
    "mm.m..xxmmrrmr.*.*******aa..ss.a" "aa..****..******oooooooooooooooo"
    "mmee..mm**eeeeeemmmm............" "????****cj.j****.e..e.mm......mm"
    "**...*.....e...................." "............rr...*.............."
    "rrrrrrrrrrrrrrrrr..............." "..............................m."
    "????????????????mmmmmmmmmmmmmmmm" "ss*.mm..ss.mmm.rxx.m..rrr.mmrrrr"
    "xx...r.*oooooooo.......r........" "................................";
/* clang-format on */
_Static_assert(sizeof layouts == 513 && sizeof effects == 513, "one letter for each opcode");

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, ESCAPED = 0x100 };

struct decoder {
    const uint8_t *at;
    unsigned rex, opcode, reg, rm; /* `rm` is REGISTER_NONE unless the operand is a register */
    char layout, effect;
    bool is_short, is_vector, is_relative;
    uintptr_t segment;
};

static uintptr_t take_signed(struct decoder *decoder, unsigned size) {
    int64_t value = 0;
    memcpy((char *)&value + sizeof value - size, decoder->at, size);
    decoder->at += size;
    return size ? (uintptr_t)(value >> (64 - 8 * size)) : 0;
}

static void take_opcode(struct decoder *decoder) {
    static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
    for (int i = 0; i < 14 && memchr(prefixes, *decoder->at, sizeof prefixes - 1); i++) {
        decoder->is_short |= *decoder->at == 0x66;
        if (*decoder->at++ == 0x64)
            decoder->segment = (uintptr_t)__builtin_thread_pointer();
    }
    if ((*decoder->at & 0xf0) == 0x40)
        decoder->rex = *decoder->at++;
    unsigned first = *decoder->at++, map = first == 0x0f;
    if (map && (*decoder->at == 0x38 || *decoder->at == 0x3a))
        map = *decoder->at++ == 0x38 ? 2 : 3;
    decoder->is_vector = first == 0xc5 || first == 0xc4 || first == 0x62;
    if (decoder->is_vector) {
        map = first == 0xc5 ? 1 : *decoder->at & 3;
        decoder->rex = ~(unsigned)*decoder->at >> 5 & (first == 0xc5 ? REX_R : 7);
        decoder->at += first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
    }
    decoder->opcode = map || decoder->is_vector ? map * ESCAPED + *decoder->at++ : first;
    decoder->layout = (char)(map < 2 ? layouts[decoder->opcode] : map == 2 ? 'M' : 'B');
    decoder->effect = (char)(map < 2                             ? effects[decoder->opcode]
                             : decoder->opcode % ESCAPED >= 0xf0 ? 'x'
                                                                 : '.');
}

static void take_operand(struct decoder *decoder, struct instruction *result) {
    unsigned byte = *decoder->at++, mode = byte >> 6, base = byte & 7;
    unsigned high = decoder->rex & REX_B ? 8 : 0;
    decoder->reg = (byte >> 3 & 7) | (decoder->rex & REX_R ? 8 : 0);
    if (mode == 3) {
        result->base = (uint8_t)(decoder->rm = dwarf(base | high));
        return;
    }
    decoder->is_relative = mode == 0 && base == 5;
    if (base == 4) {
        byte = *decoder->at++;
        unsigned index = (byte >> 3 & 7) | (decoder->rex & REX_X ? 8 : 0);
        result->index = index == 4 ? REGISTER_NONE : dwarf(index);
        result->scale = (uint8_t)(1 << (byte >> 6));
        base = byte & 7;
    }
    bool has_base = mode || base != 5;
    result->base = has_base ? dwarf(base | high) : REGISTER_NONE;
    result->displacement = decoder->segment + take_signed(decoder, mode == 1           ? 1
                                                                   : mode || !has_base ? 4
                                                                                       : 0);
    /* Not lea, a hint or a prefetch. Vector code reads beyond its objects. */
    result->accesses = decoder->opcode != 0x8d && decoder->opcode != ESCAPED + 0x0d &&
                       decoder->opcode >> 3 != (ESCAPED + 0x18) >> 3 && !decoder->is_vector;
}

/* Some opcodes go on in ModRM's register field. */
static void refine_group(struct decoder *decoder) {
    unsigned member = decoder->reg & 7;
    if (decoder->opcode >= 0x80 && decoder->opcode <= 0x83 && member == 7)
        decoder->effect = '.';
    if (decoder->opcode == 0xff)
        decoder->effect = "mmc*jes*"[member];
    if (decoder->opcode == 0xf6 || decoder->opcode == 0xf7) {
        decoder->effect = "..mmaaaa"[member];
        decoder->layout = (char)(member > 1 ? 'M' : decoder->opcode & 1 ? 'Z' : 'B');
    }
}

static unsigned immediate_size(const struct decoder *decoder) {
    bool is_wide = decoder->rex & REX_W;
    switch (decoder->layout | 0x20) {
    case 'b':
        return 1;
    case 'w':
        return 2;
    case 'q':
        return 8;
    case 'v':
        return is_wide ? 8 : decoder->is_short ? 2 : 4;
    case 'z':
        return decoder->is_short && !is_wide ? 2 : 4;
    default:
        return 0;
    }
}

static uint32_t written_by(const struct decoder *decoder) {
    uint32_t reg = REGISTER_BIT(dwarf(decoder->reg)), rm = REGISTER_BIT(decoder->rm);
    uint32_t own = REGISTER_BIT(dwarf((decoder->opcode & 7) | (decoder->rex & REX_B ? 8 : 0)));
    const uint32_t by_letter[128] = {['r'] = reg,
                                     ['m'] = rm,
                                     ['x'] = reg | rm | 1 << RAX,
                                     ['o'] = own,
                                     ['p'] = own | 1 << RSP,
                                     ['s'] = 1 << RSP,
                                     ['a'] = 1 << RAX | 1 << RDX,
                                     ['*'] = decoder->opcode == 0xc9 ? 1 << RBP | 1 << RSP
                                                                     : ~registers_preserved};
    return by_letter[(int)decoder->effect];
}

/* The moves and additions of whole registers, with which addresses are made. */
static void note_result(const struct decoder *decoder, uintptr_t immediate,
                        struct instruction *result) {
    bool is_in_register = decoder->rm != REGISTER_NONE;
    unsigned opcode = decoder->opcode, member = decoder->reg & 7;
    if (!(decoder->rex & REX_W))
        return;
    if (opcode == 0x8b || opcode == 0x8d) {
        result->destination = dwarf(decoder->reg);
        result->gives = result->accesses ? GIVES_WORD_THERE : GIVES_OPERAND;
    } else if (is_in_register && (opcode == 0x89 || opcode == 0x01)) {
        result->destination = (uint8_t)decoder->rm;
        result->base = dwarf(decoder->reg);
        result->index = opcode == 0x01 ? result->destination : REGISTER_NONE;
        result->gives = GIVES_OPERAND;
    } else if (is_in_register && (opcode == 0x81 || opcode == 0x83) && member % 5 == 0) {
        result->destination = (uint8_t)decoder->rm;
        result->displacement = member ? -immediate : immediate;
        result->gives = GIVES_OPERAND;
    }
}

struct instruction instruction_decode(const uint8_t *code, uintptr_t address) {
    struct decoder decoder = {.at = code, .rm = REGISTER_NONE};
    struct instruction result = {.address = address,
                                 .base = REGISTER_NONE,
                                 .index = REGISTER_NONE,
                                 .scale = 1,
                                 .destination = REGISTER_NONE};
    take_opcode(&decoder);
    if (decoder.layout == 'M' || decoder.layout == 'B' || decoder.layout == 'Z')
        take_operand(&decoder, &result);
    refine_group(&decoder);
    uintptr_t immediate = take_signed(&decoder, immediate_size(&decoder));
    result.size = (uint8_t)(decoder.at - code);
    result.displacement += decoder.is_relative ? address + result.size : 0;
    result.writes = written_by(&decoder);
    result.flow = decoder.effect == '?'   ? FLOW_BRANCH
                  : decoder.effect == 'j' ? FLOW_JUMP
                  : decoder.effect == 'c' ? FLOW_CALL
                  : decoder.effect == 'e' ? FLOW_END
                                          : FLOW_ON;
    if (result.flow == FLOW_ON) {
        note_result(&decoder, immediate, &result);
    } else if (result.flow != FLOW_END) {
        result.gives = result.accesses ? GIVES_WORD_THERE : GIVES_OPERAND;
        result.displacement += decoder.opcode == 0xff ? 0 : address + result.size + immediate;
    }
    return result;
}
