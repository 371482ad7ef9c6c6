// free keeps errno, as glibc's does, and so does each wrapper whose call succeeds.
#include "compat.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>

#include "filter.h"

#define CHECK_KEPT(step)                                                                           \
    do {                                                                                           \
        errno = EDOM;                                                                              \
        step;                                                                                      \
        CHECKF(errno == EDOM, "errno became %d in %s", errno, #step);                              \
    } while (0)
#define CHECK_SUCCEEDS(condition) CHECK_KEPT(CHECK(condition))

// Enough of each size to make several sweeps due.
static void check_frees(void) {
    static const size_t sizes[] = {250, 9000, 100 * KIB, MIB, 40 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (size_t count = 8 + 8 * MIB / sizes[i]; count > 0; count--) {
            char *block = malloc(sizes[i]);
            CHECK(block);
            block[0] = 1;
            CHECK_KEPT(free(block));
        }
    }
    if (preloaded())
        CHECK_EVENTUALLY((churn(MIB), counter("sweeps") + counter("sweeps_failed") > 0));
}

static void check_memory_calls(void) {
    size_t page = page_size();
    char *block = aligned_alloc(page, MIB), *mapping;
    unsigned char resident;
    CHECK_SUCCEEDS(mprotect(block, page, PROT_READ) == 0);
    CHECK_SUCCEEDS(syscall(SYS_mprotect, block, page, READ_WRITE) == 0);
    CHECK_SUCCEEDS(madvise(block, page, MADV_DONTNEED) == 0);
    CHECK_SUCCEEDS(mincore(block, page, &resident) == 0);
    CHECK_SUCCEEDS(mmap(block, page, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == block);
    CHECK_KEPT(free(block));
    CHECK_KEPT(mapping = map(NULL, page, READ_WRITE, ANONYMOUS, -1));
    CHECK_SUCCEEDS((mapping = mremap(mapping, page, MIB, MREMAP_MAYMOVE)) != MAP_FAILED);
    CHECK_SUCCEEDS(munmap(mapping, MIB) == 0);
}

static void check_waits(void) {
    int ends[2], unread, poller = epoll_create1(0);
    CHECK_SUCCEEDS(pipe2(ends, O_CLOEXEC) == 0);
    CHECK_SUCCEEDS(ioctl(ends[0], FIONREAD, &unread) == 0);
    CHECK_SUCCEEDS(usleep(2000) == 0);
    CHECK_SUCCEEDS(nanosleep(&(struct timespec){0, 2000000}, NULL) == 0);
    CHECK_SUCCEEDS(poll(NULL, 0, 2) == 0);
    CHECK_SUCCEEDS(select(0, NULL, NULL, NULL, &(struct timeval){0, 2000}) == 0);
    CHECK_SUCCEEDS(epoll_wait(poller, &(struct epoll_event){0}, 1, 2) == 0);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0 && close(poller) == 0);
}

static void check_process_calls(void) {
    CHECK_SUCCEEDS(setuid(getuid()) == 0);
    CHECK_SUCCEEDS(setresgid(-1, -1, -1) == 0);
    CHECK_SUCCEEDS(prctl(PR_SET_KEEPCAPS, 0, 0, 0, 0) == 0);
    CHECK_SUCCEEDS(dlopen(NULL, RTLD_NOW));
    CHECK_KEPT(filter_forbid(BY_PRCTL, SYS_acct, SECCOMP_RET_KILL_PROCESS));
    CHECK_KEPT(filter_forbid(BY_SYSCALL, SYS_acct, SECCOMP_RET_KILL_PROCESS));
}

static void check_everything(void) {
    check_frees();
    check_memory_calls();
    check_waits();
    check_process_calls();
}

TEST_CASE(while_all_is_well) {
    check_everything();
}

TEST_CASE(while_no_thread_can_start) {
    limit_threads(1);
    check_everything();
}

TEST_CASE(while_no_file_can_be_opened) {
    set_limit(RLIMIT_NOFILE, 0);
    check_frees();
}

TEST_CASE(under_an_address_limit) {
    set_limit(RLIMIT_AS, (rlim_t)status_field("VmSize") * KIB + 256 * MIB);
    check_frees();
}

// Strict sweeps interrupt the waits, which the wrappers then resume.
TEST_CASE(while_threads_allocate) {
    start_churners();
    for (int i = 0; i < 10; i++) {
        check_memory_calls();
        check_waits();
    }
    stop_churners();
}

// With a log that cannot be opened. Nor can the report go to standard error.
TEST_CASE(bad_frees) {
    static char foreign[16];
    char *small = allocate(100), *large = allocate(MIB);
    void *const bad[] = {small, large, (char *)allocate(100) + 16, foreign};
    free(opaque(small));
    free(opaque(large));
    int saved = dup(STDERR_FILENO), after[COUNT_OF(bad)];
    CHECK(close(STDERR_FILENO) == 0);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        errno = EDOM;
        free(opaque(bad[i]));
        after[i] = errno;
    }
    CHECK(dup2(saved, STDERR_FILENO) == STDERR_FILENO);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_CMP(after[i], ==, EDOM);
    CHECK_CMP(counter("errors"), ==, COUNT_OF(bad));
}
