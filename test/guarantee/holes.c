// Sparse shared memory. A sweep must find the pointers in pages that this process does not have
// mapped, and must not read the holes between them, which would allocate them.
//
// The arguments after the size are the user (same_user, nobody, or changed_user for root that
// becomes nobody once it has the memory), the filter that the program inherits (unfiltered,
// no_userfaultfd, no_mincore or neither) and where the pages are (absent from the page tables, or
// half of them swapped).
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filter.h"
#include "memory.h"
#include "victims.h"

enum { NOBODY = 65534 };
static const size_t size = 8 * MIB;

static bool asked_for(const char *word) {
    for (int i = 1; i <= 3; i++)
        if (strcmp(test_argument(i), word) == 0)
            return true;
    return false;
}

static void kill_on_unmarked_mincore(void) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mincore, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
        BPF_JUMP(BPF_JMP | BPF_JEQ, MINCORE_MARK, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    filter_load(BY_PRCTL, &(struct sock_fprog){COUNT_OF(code), code});
}

// The product cannot read a filter that was installed before exec. Docker's refuses userfaultfd,
// and systemd's kills on mincore.
static void inherit_filter(int argc, char **argv) {
    if (argc < 6 || strcmp(argv[4], "unfiltered") == 0 || getenv("TEST_FILTERED"))
        return;
    if (strcmp(argv[4], "no_userfaultfd") == 0)
        filter_forbid(BY_PRCTL, SYS_userfaultfd, SECCOMP_RET_ERRNO | EPERM);
    else
        kill_on_unmarked_mincore();
    if (strcmp(argv[4], "neither") == 0)
        filter_forbid(BY_PRCTL, SYS_userfaultfd, SECCOMP_RET_KILL_PROCESS);
    CHECK(setenv("TEST_FILTERED", "1", 1) == 0);
    CHECK(execv("/proc/self/exe", argv) == 0);
}

int main(int argc, char **argv) {
    inherit_filter(argc, argv);
    return test_main(argc, argv);
}

// As if the program had been started by that user.
static void choose_user(void) {
    if (!asked_for("nobody"))
        return;
    if (setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
        SKIP("this case needs root");
    CHECK(prctl(PR_SET_DUMPABLE, 1) == 0);
}

static size_t resident_pages(char *start) {
    size_t count = 0;
    for (size_t at = 0; at < size; at += page_size())
        count += is_resident(start + at);
    return count;
}

// One victim's pointer is the last word before a hole, the next one's the first word after one.
static char *slot(char *start, size_t victim) {
    char *page = start + victim * (size / VICTIMS) + page_size();
    return victim % 2 ? page : page + page_size() - sizeof(void *);
}

// The ways in which a sweep could tell pages from holes. With none left, it may fail.
enum { BY_FILE = 1, BY_USERFAULTFD = 2, BY_MINCORE = 4, BY_ANY = 7 };

static int without_the_forbidden(int ways) {
    if (asked_for("no_userfaultfd") || asked_for("neither"))
        ways &= ~BY_USERFAULTFD;
    if (asked_for("no_mincore") || asked_for("neither") || asked_for("swapped"))
        ways &= ~BY_MINCORE;
    return ways;
}

static void check_sparse(char *start, int ways) {
    bool may_fail = !without_the_forbidden(ways);
    victims_create(VICTIMS);
    for (size_t i = 0; i < VICTIMS; i++)
        victim_store(i, slot(start, i), 0);
    size_t written = resident_pages(start);
    if (written > size / page_size() / 2)
        SKIP("shared memory has huge pages, so there are no holes");
    for (size_t i = 0; i < VICTIMS / 2 && asked_for("swapped"); i++)
        swap_out(slot(start, i) - (uintptr_t)slot(start, i) % page_size());
    CHECK(madvise(start, size, MADV_DONTNEED) == 0);

    if (asked_for("changed_user") && (geteuid() != 0 || seteuid(NOBODY) != 0))
        SKIP("this case needs root");
    victims_free();
    for (int i = 0; i < 2; i++)
        CHECKF(try_sweep() || may_fail, "the sweep failed");
    victims_expect_none_reused();
    CHECK(seteuid(getuid()) == 0);
    CHECK_CMP(resident_pages(start), <=, written);

    for (size_t i = 0; i < VICTIMS; i++)
        explicit_bzero(slot(start, i), sizeof(void *));
    if (may_fail)
        unmap(start, size);
    victims_expect_reused();
}

static char *map_whole(int fd) {
    CHECK(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
    return map_memory(size, MAP_SHARED, fd);
}

static void enter_tmpfs(void) {
    choose_user();
    if (access("/dev/shm", W_OK) != 0)
        SKIP("/dev/shm is not writable");
    CHECK(chdir("/dev/shm") == 0);
}

// For a file that the user may not write, mincore calls every page resident.
static int tmpfs_ways(void) {
    return asked_for("changed_user") ? BY_USERFAULTFD : BY_ANY;
}

TEST_CASE(open_file) {
    enter_tmpfs();
    int fd;
    check_sparse(map_new_file(size, MAP_SHARED, &fd), tmpfs_ways());
}

TEST_CASE(deleted_file) {
    enter_tmpfs();
    check_sparse(map_new_file(size, MAP_SHARED, NULL), tmpfs_ways() & ~BY_FILE);
}

// The parent removes the file however the child ends.
TEST_CASE(closed_file) {
    enter_tmpfs();
    char path[] = "sparse file XXXXXX";
    int fd = mkstemp(path);
    pid_t child = fork();
    if (child == 0) {
        char *start = map_whole(fd);
        CHECK(close(fd) == 0);
        check_sparse(start, tmpfs_ways());
        return;
    }
    CHECK(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    CHECK(unlink(path) == 0);
    join_child(child);
}

TEST_CASE(open_memfd) {
    choose_user();
    check_sparse(map_whole(memfd_create("sparse", 0)), BY_ANY);
}

TEST_CASE(anonymous) {
    choose_user();
    check_sparse(map_memory(size, MAP_SHARED, -1), BY_USERFAULTFD | BY_MINCORE);
}

TEST_CASE(system_v) {
    choose_user();
    int id = shmget(IPC_PRIVATE, size, 0600);
    if (id < 0)
        SKIP("no System V shared memory");
    void *start = shmat(id, NULL, 0);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0 && (intptr_t)start != -1);
    check_sparse(start, BY_MINCORE);
}
