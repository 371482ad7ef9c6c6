/* cpu.h for x86-64. */
#include "platform/cpu.h"

#include <linux/audit.h>
#include <sys/platform/x86.h>
#include <ucontext.h>

CPU_FUNCTION(cpu_capture_registers, "mov %rbx, (%rdi)\n"
                                    "mov %rbp, 8(%rdi)\n"
                                    "mov %r12, 16(%rdi)\n"
                                    "mov %r13, 24(%rdi)\n"
                                    "mov %r14, 32(%rdi)\n"
                                    "mov %r15, 40(%rdi)\n"
                                    "ret\n");

CPU_FUNCTION(cpu_call_on_stack, ".cfi_startproc\n"
                                "push %rbp\n"
                                ".cfi_def_cfa_offset 16\n"
                                ".cfi_offset %rbp, -16\n"
                                "mov %rsp, %rbp\n"
                                ".cfi_def_cfa_register %rbp\n"
                                "push %rbx\n"
                                "push %r12\n"
                                "push %r13\n"
                                "push %r14\n"
                                "push %r15\n"
                                "mov %rdx, %rsp\n"
                                "mov %rdi, %rax\n"
                                "mov %rsi, %rdi\n"
                                "call *%rax\n"
                                "leave\n"
                                ".cfi_def_cfa %rsp, 8\n"
                                "ret\n"
                                ".cfi_endproc\n");

CPU_FUNCTION(cpu_clone, "mov 8(%rdi), %rsi\n"
                        "movups 40(%rdi), %xmm0\n"
                        "sub $16, %rsi\n"
                        "movups %xmm0, (%rsi)\n"
                        "mov 16(%rdi), %rdx\n"
                        "mov 24(%rdi), %r10\n"
                        "mov 32(%rdi), %r8\n"
                        "mov (%rdi), %rdi\n"
                        "mov $56, %eax\n"
                        "syscall\n"
                        "test %rax, %rax\n"
                        "jz 1f\n"
                        "ret\n"
                        "1: .cfi_startproc\n"
                        ".cfi_undefined %rip\n"
                        "xor %ebp, %ebp\n"
                        "pop %rax\n"
                        "pop %rdi\n"
                        "call *%rax\n"
                        "mov %eax, %edi\n"
                        "mov $60, %eax\n"
                        "syscall\n"
                        "hlt\n"
                        ".cfi_endproc\n");

/* libunwind knows a signal frame only by its unwinding rules, which lead into the context at the
 * stack pointer. They start a byte early, since a return address is looked up there. */
#define IN_CONTEXT(index) "0x77, (40 + 8 * " #index ") | 0x80, (40 + 8 * " #index ") >> 7"
#define SAVED(number, index) ".cfi_escape 0x10, " #number ", 3, " IN_CONTEXT(index) "\n"
/* clang-format off */
__asm__(".pushsection .text\n"
        ".cfi_startproc simple\n"
        ".cfi_signal_frame\n"
        ".cfi_escape 0x0f, 4, " IN_CONTEXT(15) ", 0x06\n"
        SAVED(8, 0) SAVED(9, 1) SAVED(10, 2) SAVED(11, 3) SAVED(12, 4) SAVED(13, 5) SAVED(14, 6)
        SAVED(15, 7) SAVED(5, 8) SAVED(4, 9) SAVED(6, 10) SAVED(3, 11) SAVED(1, 12) SAVED(0, 13)
        SAVED(2, 14) SAVED(7, 15) SAVED(16, 16)
        "nop\n"
        ".globl cpu_signal_return\n"
        ".hidden cpu_signal_return\n"
        ".type cpu_signal_return, %function\n"
        "cpu_signal_return: movq $15, %rax\n"
        "syscall\n"
        ".size cpu_signal_return, . - cpu_signal_return\n"
        ".cfi_endproc\n"
        ".popsection");
/* clang-format on */

long cpu_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

uintptr_t cpu_interrupted_code(const void *context) {
    return (uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* Thread-local data lies below the pointer. */
void *cpu_make_thread_pointer(struct range guard) {
    enum { SELF = 0, CANARY = 5 };
    uintptr_t *words = (uintptr_t *)guard.end;
    words[SELF] = guard.end;
    __asm__("mov %%fs:0x28, %0" : "=r"(words[CANARY]));
    return words;
}

uint32_t cpu_audit_arch(void) {
    return AUDIT_ARCH_X86_64;
}

/* glibc has asked the CPU already; asking again costs a trap to the hypervisor per question. */
bool cpu_has_avx2(void) {
    return CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(BMI2) && CPU_FEATURE_ACTIVE(POPCNT);
}

bool cpu_has_avx512(void) {
    return cpu_has_avx2() && CPU_FEATURE_ACTIVE(AVX512F);
}

bool cpu_start_tag_checks(bool synchronous) {
    (void)synchronous;
    return false;
}

void cpu_suspend_tag_checks(bool suspend) {
    (void)suspend;
    __builtin_trap();
}

void cpu_set_tags(struct range range, unsigned tag, bool zero) {
    (void)range, (void)tag, (void)zero;
    __builtin_trap();
}
