/* Compiled checks read one byte for each 8 bytes that the program accesses, and call a function if
 * it is not zero. Only freed objects and poisoned memory have such bytes; one from 1 to 7 says how
 * many bytes come before the poison. On x86-64 the checks are inline, and so read the byte for any
 * address at all; on AArch64 they are calls, which only know the heap's. */
#pragma once

#define CHECK_SCALE 8
#define CHECK_FREED 0xfd
#define CHECK_POISONED 0xf7

#ifdef __x86_64__
#define CHECK_INLINE_OFFSET 0x7fff8000
#else
#define CHECK_INLINE_OFFSET 0
#endif
