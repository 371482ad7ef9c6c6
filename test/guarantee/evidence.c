// Ways in which a private page that was written in the epoch could come to look unwritten.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "filter.h"
#include "memory.h"
#include "victims.h"
#include "young.h"

static char *plant(void) {
    char *pages = named_pages("private");
    victims_plant(pages);
    return pages;
}

static void check_until_erased(void *slots) {
    victims_expect_held();
    victims_erase(slots);
    victims_expect_reused();
}

// No sweep comes between the write and the page's leaving.
TEST_CASE(swapped_out) {
    char *pages = plant();
    swap_out(pages);
    check_until_erased(pages);
}

TEST_CASE(swapped_out_and_read_back) {
    char *pages = plant();
    swap_out(pages);
    CHECK(((volatile char *)pages)[KIB] == 0);
    check_until_erased(pages);
}

// The target was mapped, and unwritten, when the epoch began.
TEST_CASE(moved_by_mremap) {
    char *target = named_pages("private"), *pages = plant();
    CHECK(mremap(pages, NAMED_PAGES_SIZE, NAMED_PAGES_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
                 target) == target);
    check_until_erased(target);
}

static long number_in(const char *path) {
    char text[32];
    read_text(path, text, sizeof text);
    return strtol(text, NULL, 10);
}

static void check_merged(bool unseen) {
    const char *merged = "/proc/self/ksm_merging_pages";
    if (access(merged, R_OK) != 0 || number_in("/sys/kernel/mm/ksm/run") != 1)
        SKIP("KSM is not running");
    size_t page = page_size();
    char *pages = plant();
    memcpy(pages + page, pages, page);
    CHECK((unseen ? unseen_call(SYS_madvise, (long)pages, 2 * (long)page, MADV_MERGEABLE, 0, 0)
                  : madvise(pages, 2 * page, MADV_MERGEABLE)) == 0);
    while (number_in(merged) < 2)
        sleep_ms(10);
    victims_expect_held();
    explicit_bzero(pages, 2 * page);
    if (young_evidence_is("fork"))
        young_excuse();
    victims_expect_reused();
}

TEST_CASE(merged_by_ksm) {
    check_merged(false);
}

TEST_CASE(merged_by_ksm_unseen) {
    check_merged(true);
}

static void check_second_fork(pid_t (*fork_by)(void)) {
    char *pages = plant();
    young_fork_idle_child(fork_by);
    young_excuse();
    check_until_erased(pages);
}

TEST_CASE(second_fork) {
    check_second_fork(fork);
}

static pid_t fork_by_number(void) {
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

TEST_CASE(second_fork_by_number) {
    check_second_fork(fork_by_number);
}

static pid_t fork_unseen(void) {
    return (pid_t)unseen_call(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

TEST_CASE(second_fork_unseen) {
    check_second_fork(fork_unseen);
}

// As a garbage collector does. The bits are the program's from then on. Clearing them
// write-protects every page, and so also looks like a second fork.
TEST_CASE(soft_dirty_bits_cleared_by_the_program) {
    char *pages = plant();
    int fd = open("/proc/self/clear_refs", O_WRONLY);
    CHECK(fd >= 0 && write(fd, "4", 1) == 1 && close(fd) == 0);
    if (young_evidence_is("soft-dirty") || young_evidence_is("fork"))
        young_excuse();
    check_until_erased(pages);
}

// Run by the cases below. The first sweep tries to start tracking.
TEST_CASE(under_a_filter) {
    young_prepare_once();
    victims_check_slots(named_pages("heap"));
    if (young_evidence_is("none"))
        CHECK_CMP(counter("sweeps_partial"), ==, 0);
}

static void check_inherited_filter(uint32_t verdict) {
    if (young_evidence_is("userfaultfd"))
        CHECK(setenv("TEST_EVIDENCE", "none", 1) == 0);
    filter_forbid(BY_PRCTL, SYS_userfaultfd, verdict);
    execl("/proc/self/exe", "evidence", "under_a_filter", test_argument(0), NULL);
    CHECKF(false, "cannot run this program again");
}

TEST_CASE(filter_that_refuses_userfaultfd) {
    check_inherited_filter(SECCOMP_RET_ERRNO | EPERM);
}

TEST_CASE(filter_that_kills_for_userfaultfd) {
    check_inherited_filter(SECCOMP_RET_KILL_PROCESS);
}

TEST_CASE(filter_that_allows_userfaultfd) {
    filter_forbid(BY_PRCTL, SYS_acct, SECCOMP_RET_KILL_PROCESS);
    execl("/proc/self/exe", "evidence", "under_a_filter", test_argument(0), NULL);
    CHECKF(false, "cannot run this program again");
}
