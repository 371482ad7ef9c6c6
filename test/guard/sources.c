#include "sources.h"

#include "filter.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static void *by_calloc(size_t size) {
    void *object = calloc(1, size);
    CHECK(object && all_zero(opaque(object), size));
    return object;
}

static void *by_realloc(size_t size) {
    return realloc(opaque(NULL), size);
}

static void *by_memalign(size_t size) {
    return memalign(256, size);
}

static void *by_posix_memalign(size_t size) {
    void *object = NULL;
    CHECK(posix_memalign(&object, 8192, size) == 0);
    return object;
}

static void *by_new(size_t size) {
    static void *(*function)(size_t);
    if (!function)
        function = dlsym(RTLD_DEFAULT, "_Znwm");
    return function(size);
}

static void *by_mallocx(size_t size) {
    enum { ALIGN_TO_32 = 5 };
    static void *(*function)(size_t, int);
    if (!function)
        function = dlsym(RTLD_DEFAULT, "mallocx");
    return function(size, ALIGN_TO_32);
}

const struct source sources[SOURCE_COUNT] = {
    {"malloc", malloc, 16},
    {"calloc", by_calloc, 16},
    {"realloc", by_realloc, 16},
    {"memalign", by_memalign, 256},
    {"posix_memalign", by_posix_memalign, 8192},
    {"valloc", valloc, 4096},
    {"operator new", by_new, 16},
    {"mallocx", by_mallocx, 32},
};

void choose_kernel(void) {
    enum { INSTALL_GUARD_REGION = 102 };
    if (strcmp(test_argument(0), "regions") == 0)
        return;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ, INSTALL_GUARD_REGION, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    filter_load(BY_PRCTL, &(struct sock_fprog){COUNT_OF(code), code});
}
