// For each import, a function that calls interposer_note and jumps to the address that it returns.
// No import takes a floating-point argument.

.macro interpose name
    .section .rodata
1:  .asciz "\name"
    .data
2:  .quad 1b, 0
    .text
    .globl \name
    .type \name, @function
\name:
    endbr64
    lea 2b(%rip), %r11
    jmp pass_on
.endm

    .data
    .balign 8
    .globl interposer_imports
    .hidden interposer_imports
interposer_imports:
#include "imports.inc"
    .data
    .quad 0

    .text
pass_on:
    .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
    push %\register
    .endr
    mov %r11, %rdi
    call interposer_note
    mov %rax, %r11
    .irp register, r9, r8, rcx, rdx, rsi, rdi, rax
    pop %\register
    .endr
    jmp *%r11

    .section .note.GNU-stack, "", @progbits
