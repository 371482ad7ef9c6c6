/* Threads that glibc does not know of. Only in the plain build: the others replace them. */
#include "platform/thread.h"

#include "fixture.h"
#include "platform/sandbox.h"
#include "platform/sys.h"
#include "platform/tasks.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <unistd.h>

static struct {
    uintptr_t stack;
    long threads, flags_of_stderr;
} seen;

static void look_around(void *unused) {
    (void)unused;
    seen.stack = (uintptr_t)__builtin_frame_address(0);
    seen.threads = tasks_count();
    seen.flags_of_stderr = SYS(fcntl, STDERR_FILENO, F_GETFD);
}

static struct thread thread = {.main = look_around, .own_descriptors = true};

Test(thread, runs_on_its_own_stack_and_descriptors_and_is_gone_after_join) {
    struct range memory = fixture_pages(32);
    long before = tasks_count();
    for (int round = 0; round < 20; round++) {
        memset(&seen, 0, sizeof seen);
        cr_assert_eq(thread_start(&thread, memory), 0);
        thread_join(&thread);
        cr_assert_eq(tasks_count(), before);
        cr_assert_eq(seen.threads, before + 1);
        cr_assert(memory.start < seen.stack && seen.stack < memory.end);
        cr_assert(thread.descriptor_error == 0 && seen.flags_of_stderr == -EBADF);
        cr_assert_geq(fcntl(STDERR_FILENO, F_GETFD), 0);
    }
}

Test(thread, does_not_start_where_a_filter_forbids_it) {
    sandbox_add(NULL, false);
    cr_assert_eq(thread_start(&thread, fixture_pages(32)), -EPERM);
    thread_join(&thread);
    cr_assert_eq(seen.stack, 0);
}
