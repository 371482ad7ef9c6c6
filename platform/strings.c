/* The library's own string functions. The linker sends every call of memset and its kin here, the
 * compiler's included, because another preloaded library can stand in front of libc's and use
 * thread-local data, which a worker does not have. lib/CMakeLists.txt lists them. */
#include "platform/cpu.h"

#define OWN(name) __wrap_##name

typedef char block __attribute__((vector_size(16), aligned(1), may_alias));

void *OWN(memset)(void *start, int value, size_t size) {
    char *at = start;
    if (cpu_fill_long_run(start, value, size))
        return start;
    for (block pattern = (block){0} + (char)value; size >= sizeof pattern;
         at += sizeof pattern, size -= sizeof pattern)
        *(block *)at = pattern;
    while (size--)
        *at++ = (char)value;
    return start;
}

void *OWN(memmove)(void *to, const void *from, size_t size) {
    char *target = to;
    const char *source = from;
    if ((uintptr_t)to - (uintptr_t)from < size) {
        for (; size >= sizeof(block); size -= sizeof(block))
            *(block *)(target + size - sizeof(block)) =
                *(const block *)(source + size - sizeof(block));
        while (size--)
            target[size] = source[size];
        return to;
    }
    for (; size >= sizeof(block); target += sizeof(block), source += sizeof(block)) {
        *(block *)target = *(const block *)source;
        size -= sizeof(block);
    }
    while (size--)
        *target++ = *source++;
    return to;
}

void *OWN(memcpy)(void *to, const void *from, size_t size) {
    return OWN(memmove)(to, from, size);
}

int OWN(memcmp)(const void *first, const void *second, size_t size) {
    const unsigned char *a = first, *b = second;
    for (; size; size--, a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

/* clang calls this one where only equality matters. */
int OWN(bcmp)(const void *first, const void *second, size_t size) {
    return OWN(memcmp)(first, second, size);
}

void *OWN(memchr)(const void *start, int value, size_t size) {
    for (const char *at = start; size; size--, at++)
        if (*at == (char)value)
            return (void *)at;
    return NULL;
}

void *OWN(memrchr)(const void *start, int value, size_t size) {
    while (size--)
        if (((const char *)start)[size] == (char)value)
            return (char *)start + size;
    return NULL;
}

size_t OWN(strnlen)(const char *string, size_t limit) {
    size_t length = 0;
    while (length < limit && string[length])
        length++;
    return length;
}

size_t OWN(strlen)(const char *string) {
    return OWN(strnlen)(string, SIZE_MAX);
}

int OWN(strncmp)(const char *a, const char *b, size_t limit) {
    for (; limit && *a && *a == *b; limit--)
        a++, b++;
    return limit ? (unsigned char)*a - (unsigned char)*b : 0;
}

int OWN(strcmp)(const char *a, const char *b) {
    return OWN(strncmp)(a, b, SIZE_MAX);
}

char *OWN(strchr)(const char *string, int value) {
    return OWN(memchr)(string, value, OWN(strlen)(string) + 1);
}

char *OWN(strrchr)(const char *string, int value) {
    return OWN(memrchr)(string, value, OWN(strlen)(string) + 1);
}

char *OWN(strstr)(const char *string, const char *part) {
    for (size_t length = OWN(strlen)(part); OWN(strncmp)(string, part, length) != 0; string++)
        if (!*string)
            return NULL;
    return (char *)string;
}
