#include "lib/diagnose/fault.h"

#include "lib/base/stats_file.h"
#include "lib/diagnose/misuse.h"
#include "lib/heap/tags.h"
#include "platform/cpu.h"
#include "platform/text.h"

#include <signal.h>

/* Without it, the kernel takes the tag off the address. */
#ifndef SA_EXPOSE_TAGBITS
#define SA_EXPOSE_TAGBITS 0x800
#endif

static struct sigaction previous;

/* Returns the kind of report, or NULL if the fault has nothing to do with us. */
static const char *explain(const siginfo_t *info, struct text *message) {
    if (info->si_code == SEGV_MTEAERR) {
        text_add(message, "use-after-free or overflow, some time before this point; "
                          "tags=sync finds the place");
        return "tag-mismatch";
    }
    uintptr_t address = (uintptr_t)info->si_addr;
    struct object object = object_containing(cpu_untag(address));
    bool by_tag = info->si_code == SEGV_MTESERR;
    if (info->si_code <= 0 || !(by_tag || object.is_quarantined))
        return NULL;
    bool is_stale = !by_tag || tags_were_used(address, &object);
    text_add(message, "%s: access at 0x%zx",
             is_stale ? "use-after-free" : "tag mismatch, probably an overflow", (size_t)address);
    return is_stale ? "use-after-free" : "tag-mismatch";
}

CPU_HANDLER static void on_fault(int number, siginfo_t *info, void *context) {
    char buffer[128];
    struct text message = text_start(buffer, sizeof buffer);
    const char *kind = explain(info, &message);
    if (kind) {
        misuse_access(kind, buffer, (uintptr_t)info->si_addr, cpu_interrupted_code(context));
        stats_file_write();
    }
    /* An instruction that faulted does so again when this returns. */
    sigaction(number, &previous, NULL);
    if (info->si_code == SEGV_MTEAERR || info->si_code <= 0)
        (void)raise(number);
}

void fault_start(void) {
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_EXPOSE_TAGBITS};
    struct sigaction old;
    if (sigaction(SIGSEGV, &action, &old) == 0 && old.sa_sigaction != on_fault)
        previous = old;
}
