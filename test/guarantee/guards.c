// Guard regions in shared memory. Reading one fails just as reading past the file's end does, but
// the file goes on beyond it and keeps its contents under it. The second argument names the memory:
// file, memfd or anonymous.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memory.h"
#include "victims.h"

static const size_t size = 2 * MIB;

static char *map_shared(void) {
    const char *memory = test_argument(1);
    if (strcmp(memory, "file") == 0)
        return map_new_file(size, MAP_SHARED, NULL);
    if (strcmp(memory, "anonymous") == 0)
        return map_memory(size, MAP_SHARED, -1);
    CHECKF(strcmp(memory, "memfd") == 0, "unknown kind of memory: %s", memory);
    int fd = memfd_create("pointers", 0);
    CHECK(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
    return map_memory(size, MAP_SHARED, fd);
}

// The guards are wherever a search for the file's end would look first.
TEST_CASE(between_guards) {
    char *start = map_shared();
    install_guard(start);
    install_guard(start + size / 2);
    install_guard(start + size - page_size());
    victims_check_slots(start + size - 2 * page_size());
}

// A sweep that cannot get at the page may fail instead.
static void check_covered(char *page) {
    victims_plant(page);
    install_guard(page);
    victims_free();
    try_sweep();
    try_sweep();
    victims_expect_none_reused();
    remove_guard(page);
    victims_erase(page);
    victims_expect_reused();
}

TEST_CASE(under_a_guard) {
    check_covered(map_shared() + size / 2);
}

TEST_CASE(under_a_guard_at_the_end) {
    check_covered(map_shared() + size - page_size());
}
