// Programs that run under resource limits, or lock their memory.
#include "compat.h"

#include <errno.h>
#include <glob.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void limit_growth(int resource, const char *field, size_t room) {
    set_limit(resource, (size_t)status_field(field) * KIB + room);
}

TEST_CASE(after_exec) {
    check_sweeps_continue();
    free(allocate(48 * MIB));
    check_memory_bounded();
}

TEST_CASE(starts_under_an_address_limit) {
    set_limit(RLIMIT_AS, 128 * MIB);
    exec_case("after_exec");
}

// Strict overcommit counts the same private writable mappings as this limit.
TEST_CASE(starts_under_a_data_limit) {
    set_limit(RLIMIT_DATA, 128 * MIB);
    exec_case("after_exec");
}

NOINLINE static void use_once(size_t size) {
    volatile char *block = malloc(size);
    CHECKF(block, "no room for %zu MiB", size / MIB);
    block[0] = block[size - 1] = 1;
    free((void *)block);
}

// Only one such block fits, so each must be swept before malloc gives up on the next.
TEST_CASE(big_blocks_under_an_address_limit) {
    limit_growth(RLIMIT_AS, "VmSize", 512 * MIB);
    for (size_t i = 0; i < 24; i++) {
        use_once((300 + i % 5 * 16) * MIB);
        scrub();
    }
}

// The live data makes sweeps rare, and the tables for all those addresses would fill the limit.
TEST_CASE(big_blocks_beside_live_data_under_an_address_limit) {
    void *live = allocate(96 * MIB);
    try_sweep();
    limit_growth(RLIMIT_AS, "VmSize", 512 * MIB);
    for (size_t i = 0; i < 40; i++) {
        use_once(380 * MIB);
        scrub();
    }
    free(live);
}

// At some step there is room for the block, but not for the allocator's records of it.
TEST_CASE(refused_blocks_use_up_nothing) {
    const size_t size = 1024 * MIB;
    if (!opaque(malloc(size)))
        SKIP("no room for 1 GiB of untouched memory");
    for (int kept = 0; kept < 4; kept++) {
        size_t needed = (size_t)status_field("VmSize") * KIB + size, spare = 0;
        do {
            CHECK_CMP(spare, <, 64 * MIB);
            set_limit(RLIMIT_AS, needed + spare);
            spare += MIB;
        } while (!malloc(size));
    }
}

TEST_CASE(freed_address_space_serves_mmap) {
    limit_growth(RLIMIT_AS, "VmSize", 512 * MIB);
    use_once(350 * MIB);
    scrub();
    map(NULL, 350 * MIB, READ_WRITE, ANONYMOUS, -1);
}

NOINLINE static size_t exhaust_and_free(size_t size) {
    static void *blocks[65536];
    size_t count = 0;
    while ((blocks[count] = malloc(size)))
        CHECK(++count < COUNT_OF(blocks));
    CHECK_CMP(errno, ==, ENOMEM);
    for (size_t i = 0; i < count; i++) {
        free(blocks[i]);
        blocks[i] = NULL;
    }
    return count * size;
}

TEST_CASE(recovers_from_exhaustion) {
    static const size_t sizes[] = {4000, 100000, 2000, 1000000, 4000};
    limit_growth(RLIMIT_AS, "VmSize", 96 * MIB);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        CHECK_CMP(exhaust_and_free(sizes[i]), >, 48 * MIB);
        scrub();
    }
    check_sweeps_continue();
}

// With its pad, such a block takes 32 KiB, so a run of them is jemalloc's smallest mapping.
enum { BRICK = 28 * 1024, RUN = 64, STRIDE = RUN + 8, BRICKS = 8 * STRIDE };

static void *lay_bricks(void *bricks) {
    for (size_t i = 0; i < BRICKS; i++)
        ((void **)bricks)[i] = allocate(BRICK);
    return NULL;
}

NOINLINE static void remove_bricks(void **bricks, size_t of_each_stride) {
    for (size_t i = 0; i < BRICKS; i++) {
        if (i % STRIDE < of_each_stride) {
            free(bricks[i]);
            bricks[i] = NULL;
        }
    }
}

// Under a limit, free address space is unmapped. Another thread's arena fills the holes exactly,
// and must not merge its free pages with those of the first.
TEST_CASE(arenas_fill_each_others_holes) {
    static void *ours[BRICKS], *theirs[BRICKS];
    limit_growth(RLIMIT_AS, "VmSize", 1024 * MIB);
    for (int round = 0; round < 4; round++) {
        lay_bricks((void *)ours);
        remove_bricks(ours, RUN);
        scrub();
        malloc_trim(0);
        join_thread(start_thread(lay_bricks, (void *)theirs));
        remove_bricks(ours, STRIDE);
        remove_bricks(theirs, STRIDE);
        scrub();
        malloc_trim(0);
    }
    check_sweeps_continue();
}

static long count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    long lines = 0;
    for (int c; (c = getc_unlocked(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

static size_t mapping_limit(void) {
    char text[32];
    read_text("/proc/sys/vm/max_map_count", text, sizeof text);
    return strtoul(text, NULL, 10);
}

// Guarding every other block with mprotect would need more mappings than the default limit.
TEST_CASE(many_large_blocks) {
    static void *volatile blocks[70000];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (!(blocks[i] = malloc(256 * KIB)))
            SKIP("no room for 17 GiB of untouched memory");
    for (size_t i = 0; i < COUNT_OF(blocks); i += 2)
        free(blocks[i]);
    if (preloaded())
        CHECK_CMP(count_mappings(), <, 65530 / 2);
    check_held(blocks[COUNT_OF(blocks) - 2], 256 * KIB);
}

TEST_CASE(no_mappings_left) {
    static void *volatile blocks[16];
    size_t page = page_size(), pages = mapping_limit() + 2;
    if (pages > 2 * MIB)
        SKIP("vm.max_map_count is too high to reach");
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = allocate(MIB);
    char *area = map(NULL, pages * page, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1);
    for (size_t i = 1; mprotect(area + i * page, page, PROT_READ) == 0; i += 2)
        CHECK(i < pages);
    for (size_t i = 0; i < COUNT_OF(blocks); i += 2)
        free(blocks[i]);
    try_sweep();
    CHECK(munmap(area, pages * page) == 0);

    for (size_t i = 0; i < COUNT_OF(blocks); i += 2) {
        if (preloaded() && is_readable(blocks[i]))
            CHECK_PROTECTION(all_zero(blocks[i], MIB), "a block is neither guarded nor zeroed");
        check_held(blocks[i], MIB);
        CHECK(pattern_intact(blocks[i + 1], MIB, 0));
    }
    check_sweeps_continue();
}

// The kernel refuses to drop or guard locked pages.
static void check_wiped_and_reusable(void *block, size_t size) {
    static void *volatile dangling;
    free(dangling = block);
    if (preloaded() && is_readable(dangling))
        CHECK_PROTECTION(all_zero(dangling, size), "a locked block kept its contents");
    check_held(dangling, size);
    dangling = NULL;
    for (int i = 0; i < 8; i++) {
        sweep_now();
        void *fresh = calloc(1, size);
        CHECK(fresh && all_zero(fresh, size));
        pattern_fill(fresh, size, 0);
        free(fresh);
    }
}

TEST_CASE(locks_all_memory) {
    need_root();
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        SKIP("mlockall is refused");
    CHECK_CMP(rss_bytes(), <, 48 * MIB);
    check_wiped_and_reusable(allocate(MIB), MIB);
    check_sweeps_continue();
    check_memory_bounded();
}

TEST_CASE(locks_part_of_a_block) {
    char *block = allocate(MIB);
    if (mlock(block + MIB / 2, 16 * KIB) != 0)
        SKIP("mlock is refused");
    check_wiped_and_reusable(block, MIB);
    check_sweeps_continue();
}

TEST_CASE(core_dumps_stay_small) {
    char pattern[256], folder[] = "core-XXXXXX";
    struct rlimit limit;
    read_text("/proc/sys/kernel/core_pattern", pattern, sizeof pattern);
    CHECK(getrlimit(RLIMIT_CORE, &limit) == 0);
    if (strpbrk(pattern, "|/@") || limit.rlim_max < 512 * MIB)
        SKIP("core dumps do not go to the working folder");
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    pid_t child = fork();
    if (child == 0) {
        set_limit(RLIMIT_CORE, 512 * MIB);
        check_sweeps_continue();
        abort();
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WCOREDUMP(status));
    glob_t files;
    struct stat core;
    CHECK(glob("*", 0, NULL, &files) == 0 && stat(files.gl_pathv[0], &core) == 0);
    CHECK(unlink(files.gl_pathv[0]) == 0 && chdir("..") == 0 && rmdir(folder) == 0);
    CHECK_CMP(core.st_size, <, 64 * MIB);
}

static void *do_nothing(void *unused) {
    return unused;
}

TEST_CASE(no_threads_allowed) {
    if (geteuid() == 0) // The limit does not bind root.
        CHECK(setuid(NOBODY) == 0);
    set_limit(RLIMIT_NPROC, 0);
    pthread_t thread;
    CHECK_CMP(pthread_create(&thread, NULL, do_nothing, NULL), ==, EAGAIN);
    void *ballast = allocate(64 * MIB);
    check_sweeps_continue();
    check_memory_bounded();
    free(ballast);
}

// With helpers=2. The leader starts, and finds that some or all of its helpers cannot.
TEST_CASE(too_few_threads_for_the_helpers) {
    int workers = (int)strtol(test_argument(0), NULL, 10);
    limit_threads(1 + workers);
    CHECK_EVENTUALLY((sweep_now(), visit_workers(NULL) == workers));
    check_sweeps_continue();
    CHECK_CMP(counter("sweeps_failed"), ==, 0);
}

TEST_CASE(no_descriptors_allowed) {
    set_limit(RLIMIT_NOFILE, 0);
    check_memory_bounded();
    set_limit(RLIMIT_NOFILE, 64);
    check_sweeps_continue();
}

// Strict mode cannot stop threads meanwhile.
TEST_CASE(no_signals_may_queue) {
    set_limit(RLIMIT_SIGPENDING, 0);
    start_churners();
    check_memory_bounded();
    stop_churners();
    set_limit(RLIMIT_SIGPENDING, 256);
    check_sweeps_continue();
}
