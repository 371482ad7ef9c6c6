/* cpu.h for AArch64. */
#include "platform/cpu.h"
#include "platform/sys.h"

#include <linux/audit.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <ucontext.h>

/* The assembler refuses these instructions for the baseline CPU. */
#define WITH_MTE ".arch armv8.5-a+memtag\n"

/* Compilers keep pointers in the preserved halves of the vector registers too. */
#define SAVE_FROM_X19(at)                                                                          \
    "stp x19, x20, [" at ", 16]\n"                                                                 \
    "stp x21, x22, [" at ", 32]\n"                                                                 \
    "stp x23, x24, [" at ", 48]\n"                                                                 \
    "stp x25, x26, [" at ", 64]\n"                                                                 \
    "stp x27, x28, [" at ", 80]\n"                                                                 \
    "stp d8, d9, [" at ", 96]\n"                                                                   \
    "stp d10, d11, [" at ", 112]\n"                                                                \
    "stp d12, d13, [" at ", 128]\n"                                                                \
    "stp d14, d15, [" at ", 144]\n"

/* `hint 34` is the landing pad for branch protection. */
CPU_FUNCTION(cpu_capture_registers, "hint 34\n"
                                    "str x29, [x0], -8\n" SAVE_FROM_X19("x0") "ret\n");

CPU_FUNCTION(cpu_call_on_stack,
             ".cfi_startproc\n"
             "hint 34\n"
             "stp x29, x30, [sp, -160]!\n"
             ".cfi_def_cfa_offset 160\n"
             ".cfi_offset x29, -160\n"
             ".cfi_offset x30, -152\n"
             "mov x29, sp\n"
             ".cfi_def_cfa_register x29\n" SAVE_FROM_X19("sp") "mov sp, x2\n"
                                                               "mov x2, x0\n"
                                                               "mov x0, x1\n"
                                                               "blr x2\n"
                                                               "mov sp, x29\n"
                                                               "ldp x29, x30, [sp], 160\n"
                                                               ".cfi_def_cfa sp, 0\n"
                                                               ".cfi_restore x29\n"
                                                               ".cfi_restore x30\n"
                                                               "ret\n"
                                                               ".cfi_endproc\n");

CPU_FUNCTION(cpu_clone, "hint 34\n"
                        "ldp x10, x11, [x0, 40]\n"
                        "ldp x4, x3, [x0, 24]\n"
                        "ldp x1, x2, [x0, 8]\n"
                        "ldr x0, [x0]\n"
                        "mov x8, 220\n"
                        "svc 0\n"
                        "cbz x0, 1f\n"
                        "ret\n"
                        "1: .cfi_startproc\n"
                        ".cfi_undefined x30\n"
                        "mov x29, 0\n"
                        "mov x0, x11\n"
                        "blr x10\n"
                        "mov x8, 93\n"
                        "svc 0\n"
                        "brk 0\n"
                        ".cfi_endproc\n");

/* Unwinders recognise a signal frame by exactly these instructions, provided that the one before
 * them belongs to no function. */
__asm__(".pushsection .text\nnop\n.popsection");
CPU_FUNCTION(cpu_signal_return, "mov x8, 139\n"
                                "svc 0\n");

long cpu_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

uintptr_t cpu_interrupted_code(const void *context) {
    return ((const ucontext_t *)context)->uc_mcontext.pc;
}

/* glibc's record of the thread lies below the pointer, and thread-local data above. */
void *cpu_make_thread_pointer(struct range guard) {
    return (void *)(guard.start + 4 * KIB);
}

uint32_t cpu_audit_arch(void) {
    return AUDIT_ARCH_AARCH64;
}

bool cpu_start_tag_checks(bool synchronous) {
    const unsigned long all_but_zero = 0xfffeUL << PR_MTE_TAG_SHIFT;
    return (getauxval(AT_HWCAP2) & HWCAP2_MTE) &&
           SYS(prctl, PR_SET_TAGGED_ADDR_CTRL,
               PR_TAGGED_ADDR_ENABLE | all_but_zero |
                   (synchronous ? PR_MTE_TCF_SYNC : PR_MTE_TCF_ASYNC)) == 0;
}

void cpu_suspend_tag_checks(bool suspend) {
    if (suspend)
        __asm__ volatile(WITH_MTE "msr tco, 1" : : : "memory");
    else
        __asm__ volatile(WITH_MTE "msr tco, 0" : : : "memory");
}

void cpu_set_tags(struct range range, unsigned tag, bool zero) {
    uintptr_t bits = (uintptr_t)tag << CPU_TAG_SHIFT;
    for (uintptr_t at = range.start | bits; at < (range.end | bits); at += 16) {
        if (zero)
            __asm__ volatile(WITH_MTE "stzg %0, [%0]" : : "r"(at) : "memory");
        else
            __asm__ volatile(WITH_MTE "stg %0, [%0]" : : "r"(at) : "memory");
    }
}
