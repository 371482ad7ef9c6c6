// What the stubs call. It runs on workers, so it makes its own system calls and has no errno.
#include "interposer.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support.h"

struct import {
    const char *name;
    void *next;
};

// In stubs.S, ended by a null name.
extern struct import interposer_imports[];

static void (*listener)(const char *name);

void interposer_listen(void (*new_listener)(const char *name)) {
    listener = new_listener;
}

static void call_kernel(long number, long a, const void *b, size_t c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
}

static void say(const char *text) {
    for (; *text; text++)
        call_kernel(SYS_write, 2, text, 1);
}

static bool on_a_worker(void) {
    static const char worker[] = "minesweeper";
    char name[16] = "";
    call_kernel(SYS_prctl, PR_GET_NAME, name, 0);
    size_t same = 0;
    while (same < sizeof worker && name[same] == worker[same])
        same++;
    return same == sizeof worker;
}

// All at the first call, before there are threads. dlsym is itself among the imports.
static void resolve(void) {
    __typeof__(dlsym) *find = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    for (struct import *import = interposer_imports; import->name; import++)
        import->next = find(RTLD_NEXT, import->name);
}

// Returns the function to go on to.
__attribute__((visibility("hidden"))) void *interposer_note(const struct import *import) {
    if (on_a_worker()) {
        say("a worker calls ");
        say(import->name);
        say("\n");
        call_kernel(SYS_exit_group, TEST_UNPROTECTED, NULL, 0);
    }
    if (!import->next)
        resolve();
    if (listener)
        listener(import->name);
    return import->next;
}
