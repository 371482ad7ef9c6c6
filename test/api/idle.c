// What a program that has gone quiet gives back.
#include "workload.h"

#include <stdlib.h>

// One sweep leaves pinned objects their pages, and no second one comes.
static void check_pinned_pages_return(size_t size) {
    static void *volatile dangling[16 * MIB / 8000];
    size_t count = 16 * MIB / size;
    for (size_t i = 0; i < count; i++)
        dangling[i] = allocate(size);
    size_t before = rss_bytes();
    for (size_t i = 0; i < count; i++)
        free(dangling[i]);
    sweep_now();
    CHECK_EVENTUALLY(status_field("Threads") == 1);
    CHECK_PROTECTION(rss_bytes() < before - 12 * MIB, "pinned objects have kept their pages");
    check_held(dangling[count / 2], size);
}

TEST_CASE(pinned_objects_lose_their_pages) {
    check_pinned_pages_return(8000);
}

TEST_CASE(pinned_blocks_lose_their_pages) {
    check_pinned_pages_return(64 * KIB);
}
