/* crash.h for AArch64. */
#include "platform/crash.h"

#include <ucontext.h>

static mcontext_t *machine_of(const void *context) {
    return &((ucontext_t *)context)->uc_mcontext;
}

/* SI_KERNEL stands for another signal's frame that could not be written. */
bool crash_repeats(const siginfo_t *info, const void *context) {
    (void)context;
    return info->si_code > 0 && info->si_code != SI_KERNEL && info->si_signo != SIGABRT &&
           info->si_code != (info->si_signo == SIGBUS ? BUS_MCEERR_AO : SEGV_MTEAERR);
}

/* The kernel records the syndrome; an emulator may not. */
enum crash_access crash_access(const void *context) {
    enum { CLASS_SHIFT = 26, DATA_ABORT = 0x24, WAS_WRITE = 1 << 6 };
    const mcontext_t *machine = machine_of(context);
    const struct _aarch64_ctx *record = (const void *)machine->__reserved;
    while (record->magic && record->magic != ESR_MAGIC)
        record = (const void *)((const char *)record + record->size);
    uint64_t syndrome = record->magic ? ((const struct esr_context *)record)->esr : 0;
    if ((syndrome >> CLASS_SHIFT & 0x3f) != DATA_ABORT)
        return CRASH_ACCESS;
    return syndrome & WAS_WRITE ? CRASH_WRITE : CRASH_READ;
}

struct crash_place crash_place(const void *context) {
    return (struct crash_place){machine_of(context)->pc, machine_of(context)->sp};
}

void crash_set_place(void *context, struct crash_place place) {
    machine_of(context)->pc = place.code;
    machine_of(context)->sp = place.stack;
}

struct crash_place crash_caller(const void *context, crash_read_fn *read) {
    (void)read;
    return (struct crash_place){machine_of(context)->regs[30], machine_of(context)->sp};
}
