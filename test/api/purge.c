// The controls with which a program gives freed memory back, to keep within a limit.
#include "extensions.h"
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>

enum { ALL_ARENAS = 4096 };

static void control(const char *name) {
    CHECKF(mallctl(name, NULL, NULL, NULL, 0) == 0, "%s failed", name);
}

// Frees 32 MiB in blocks that keep their pages, and returns the resident size with them.
NOINLINE static size_t drop_a_cache(void) {
    static void *volatile blocks[16 * 1024 + 256];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = allocate(i < 256 ? 64 * KIB : 1000);
    size_t resident = rss_bytes();
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        free(blocks[i]);
        blocks[i] = NULL;
    }
    return resident;
}

static void check_returned(const char *action, unsigned arena) {
    char name[32];
    snprintf(name, sizeof name, "arena.%u.%s", arena, action);
    size_t before = drop_a_cache();
    scrub();
    control(name);
    CHECK_CMP(rss_bytes(), <, before - 24 * MIB);
}

TEST_CASE(purge_all_arenas) {
    check_returned("purge", ALL_ARENAS);
}

TEST_CASE(decay_all_arenas) {
    check_returned("decay", ALL_ARENAS);
}

TEST_CASE(purge_own_arena) {
    unsigned arena;
    size_t size = sizeof arena;
    CHECK_CMP(mallctl("thread.arena", &arena, &size, NULL, 0), ==, 0);
    check_returned("purge", arena);
}

TEST_CASE(purge_by_number) {
    size_t mib[3], length = COUNT_OF(mib), before = drop_a_cache();
    scrub();
    CHECK_CMP(mallctlnametomib("arena.0.purge", mib, &length), ==, 0);
    mib[1] = ALL_ARENAS;
    CHECK_CMP(mallctlbymib(mib, length, NULL, NULL, NULL, 0), ==, 0);
    CHECK_CMP(rss_bytes(), <, before - 24 * MIB);
}

TEST_CASE(flush_and_purge_release_nothing_in_use) {
    static void *volatile dangling;
    void *live = allocate(100);
    free(dangling = allocate(100));
    control("thread.tcache.flush");
    control("arena.4096.purge");
    check_held(dangling, 100);
    CHECK(pattern_intact(live, 100, 0));
}
