/* crash.h for x86-64. */
#include "platform/crash.h"

#include <ucontext.h>

enum { STACK_FAULT = 12, PROTECTION_FAULT = 13, PAGE_FAULT = 14 };

static greg_t *registers_of(const void *context) {
    return ((ucontext_t *)context)->uc_mcontext.gregs;
}

/* SI_KERNEL also stands for another signal's frame that could not be written. */
bool crash_repeats(const siginfo_t *info, const void *context) {
    greg_t trap = registers_of(context)[REG_TRAPNO];
    if (info->si_code == SI_KERNEL)
        return trap == PROTECTION_FAULT || trap == STACK_FAULT;
    return info->si_code > 0 && info->si_signo != SIGABRT &&
           !(info->si_signo == SIGBUS && info->si_code == BUS_MCEERR_AO);
}

enum crash_access crash_access(const void *context) {
    enum { WAS_WRITE = 2 };
    const greg_t *saved = registers_of(context);
    if (saved[REG_TRAPNO] != PAGE_FAULT)
        return CRASH_ACCESS;
    return saved[REG_ERR] & WAS_WRITE ? CRASH_WRITE : CRASH_READ;
}

struct crash_place crash_place(const void *context) {
    const greg_t *saved = registers_of(context);
    return (struct crash_place){(uintptr_t)saved[REG_RIP], (uintptr_t)saved[REG_RSP]};
}

void crash_set_place(void *context, struct crash_place place) {
    registers_of(context)[REG_RIP] = (greg_t)place.code;
    registers_of(context)[REG_RSP] = (greg_t)place.stack;
}

struct crash_place crash_caller(const void *context, crash_read_fn *read) {
    struct crash_place place = crash_place(context);
    if (read(&place.code, place.stack, sizeof place.code))
        place.stack += sizeof place.code;
    return place;
}
