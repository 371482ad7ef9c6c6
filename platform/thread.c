#include "platform/thread.h"

#include "platform/cpu.h"
#include "platform/file.h"
#include "platform/sandbox.h"
#include "platform/sys.h"

#include <linux/close_range.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* Exactly what pthread_create asks for, which is all that some sandboxes allow. */
#define FLAGS                                                                                      \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |            \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

static int run(void *argument) {
    struct thread *thread = argument;
    if (thread->own_descriptors)
        thread->descriptor_error =
            thread->copies_table ? file_close_all() : SYS(close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
    SYS(prctl, PR_SET_NAME, "minesweeper");
    thread->main(thread->argument);
    return 0;
}

/* A thread that could not wait, be waited for or end must not start. */
static bool sandbox_allows_threads(int flags) {
    return sandbox_permits(SYS_clone, (const long[6]){flags}) &&
           sandbox_permits(SYS_futex, (const long[6]){0, FUTEX_WAIT_PRIVATE}) &&
           sandbox_permits(SYS_futex, (const long[6]){0, FUTEX_WAKE_PRIVATE}) &&
           sandbox_permits(SYS_exit, (const long[6]){0});
}

long thread_start(struct thread *thread, struct range memory) {
    /* Older container profiles refuse close_range. */
    thread->copies_table = thread->own_descriptors && SYS(close_range, ~0U, ~0U, 0) < 0;
    int flags = thread->copies_table ? FLAGS & ~CLONE_FILES : FLAGS;
    if (!sandbox_allows_threads(flags))
        return -EPERM;
    struct range guard = {memory.start, memory.start + max_size(16 * KIB, sys_page_size())};
    sys_protect(guard, PROT_NONE);
    void *block = cpu_make_thread_pointer(guard);

    sandbox_pass_to_worker(memory);

    atomic_store(&thread->running, 1);
    long result = cpu_clone(&(struct cpu_clone){flags, (void *)memory.end, &thread->id,
                                                &thread->running, block, run, thread});
    if (result < 0)
        atomic_store(&thread->running, 0);
    return result < 0 ? result : 0;
}

void thread_join(struct thread *thread) {
    int id = atomic_load(&thread->id);
    if (id == 0)
        return;
    /* Polled, because the kernel wakes only one waiter, and only just before the thread is gone. */
    while (atomic_load(&thread->id) == id && atomic_load(&thread->running))
        sys_nap(20 * MICROSECOND);
    /* A debugger can keep a dead thread around for as long as it likes. */
    long process = SYS(getpid);
    for (int tries = 0; tries < 10000 && SYS(tgkill, process, id, 0) == 0; tries++)
        sys_nap(20 * MICROSECOND);
    atomic_compare_exchange_strong(&thread->id, &id, 0);
}
