// Pointers that the program moves while a strict sweep scans. A pointer is written to its new
// place before it is erased from the old, so there is no instant without it.
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memory.h"
#include "race.h"
#include "runner.h"
#include "victims.h"

// Each victim's pointer hops at random between stations, spread over an area that takes a while
// to scan.
enum { STATIONS = 32, STATION_SIZE = 128 * 1024 };
static const size_t area_size = (size_t)STATIONS * STATION_SIZE;

static char *stations[STATIONS];
static void **places[VICTIMS];
static size_t current; // The victim whose turn it is.

// Every victim has its own pages, so that one's move does not mark another's page as written.
static void **slot(size_t station, size_t victim) {
    return (void **)(stations[station] + victim * (STATION_SIZE / VICTIMS));
}

static char *page_of(void **place) {
    return (char *)place - (uintptr_t)place % page_size();
}

static void prepare(char *area) {
    memset(area, 0, area_size);
    for (size_t i = 0; i < STATIONS; i++)
        stations[i] = area + i * STATION_SIZE;
    victims_create(VICTIMS);
    for (size_t i = 0; i < VICTIMS; i++) {
        places[i] = slot(2 * i, i);
        victim_store(i, places[i], 0);
    }
}

static void prepare_private(void) {
    prepare(map_memory(area_size, MAP_PRIVATE, -1));
}

// Passes the turn on, and picks a new place for that victim's pointer.
static void **next_place(void) {
    static unsigned seed = 1;
    current = (current + 1) % VICTIMS;
    void **place;
    do
        place = slot((size_t)rand_r(&seed) % STATIONS, current);
    while (place == places[current]);
    return place;
}

static void leave_for(void **place) {
    *(void *volatile *)places[current] = NULL;
    places[current] = place;
}

static void copy_to(void **place) {
    *(void *volatile *)place = *places[current];
    leave_for(place);
}

static void hop(void) {
    copy_to(next_place());
}

static void check_race(void (*step)(void)) {
    race_expect_held(step);
    for (size_t i = 0; i < VICTIMS; i++)
        *places[i] = NULL;
    victims_expect_reused();
}

TEST_CASE(within_the_heap) {
    prepare(heap_pages(area_size));
    check_race(hop);
}

TEST_CASE(within_globals) {
    static _Alignas(void *) char area[STATIONS * STATION_SIZE];
    prepare(area);
    check_race(hop);
}

TEST_CASE(within_a_private_mapping) {
    prepare_private();
    check_race(hop);
}

TEST_CASE(within_a_shared_mapping) {
    prepare(map_memory(area_size, MAP_SHARED, -1));
    check_race(hop);
}

TEST_CASE(within_a_private_file) {
    prepare(map_new_file(area_size, MAP_PRIVATE, NULL));
    check_race(hop);
}

TEST_CASE(within_a_shared_file) {
    prepare(map_new_file(area_size, MAP_SHARED, NULL));
    check_race(hop);
}

// The kernel keeps no soft-dirty bits for these.
static void check_huge_pages(int sharing) {
    int flags = sharing | MAP_ANONYMOUS | MAP_HUGETLB;
    char *area = mmap(NULL, area_size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (area == MAP_FAILED)
        SKIP("no huge pages");
    prepare(area);
    check_race(hop);
}

TEST_CASE(within_private_huge_pages) {
    check_huge_pages(MAP_PRIVATE);
}

TEST_CASE(within_shared_huge_pages) {
    check_huge_pages(MAP_SHARED);
}

TEST_CASE(between_heap_and_mapping) {
    prepare_private();
    char *block = heap_pages(area_size / 2);
    for (size_t i = 1; i < STATIONS; i += 2)
        stations[i] = block + i / 2 * STATION_SIZE;
    check_race(hop);
}

// The control for all of these: the same hops do get past a sweep that never stops the program.
TEST_CASE(past_a_concurrent_sweep) {
    prepare_private();
    race_start(hop);
    victims_free();
    for (int round = 0; round < 500; round++) {
        race_sweep();
        victims_expect_none_reused();
    }
}

static void hop_and_discard_old_page(void) {
    void **place = next_place(), **old = places[current];
    copy_to(place);
    CHECK(madvise(page_of(old), page_size(), MADV_DONTNEED) == 0);
}

TEST_CASE(into_untouched_pages) {
    prepare_private();
    check_race(hop_and_discard_old_page);
}

// Dropping a shared page's table entry also drops the record that it was written.
static void hop_and_drop_new_page(void) {
    hop();
    CHECK(madvise(page_of(places[current]), page_size(), MADV_DONTNEED) == 0);
}

TEST_CASE(into_shared_pages_that_become_absent) {
    prepare(map_memory(area_size, MAP_SHARED, -1));
    check_race(hop_and_drop_new_page);
}

static void hop_and_seal(void) {
    void **place = next_place();
    protect(page_of(places[current]), page_size(), PROT_READ | PROT_WRITE);
    copy_to(place);
    protect(page_of(place), page_size(), PROT_NONE);
}

static void check_sealing_race(char *area) {
    prepare(area);
    race_expect_held(hop_and_seal);
    protect(area, area_size, PROT_READ | PROT_WRITE);
    explicit_bzero(area, area_size);
    victims_expect_reused();
}

TEST_CASE(into_pages_that_become_inaccessible) {
    check_sealing_race(map_memory(area_size, MAP_PRIVATE, -1));
}

TEST_CASE(into_heap_pages_that_become_inaccessible) {
    check_sealing_race(heap_pages(area_size));
}

static void hop_to_new_mapping(void) {
    void **place = next_place();
    CHECK(mmap(place, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
               -1, 0) == place);
    copy_to(place);
}

TEST_CASE(into_new_mappings) {
    prepare_private();
    check_race(hop_to_new_mapping);
}

// The page changes its address without being written. The hole that it leaves stays mapped, or
// something else could be placed there.
static void hop_by_mremap(void) {
    void **place = next_place();
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
    CHECK(mremap(places[current], page_size(), page_size(), flags, place) == place);
    places[current] = place;
    if (current == 0) // Without a break, the sweep hardly gets the kernel's lock on the mappings.
        sleep_ms(1);
}

TEST_CASE(by_mremap) {
    void *trial = map_memory(page_size(), MAP_PRIVATE, -1);
    if (mremap(trial, page_size(), page_size(), MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) ==
        MAP_FAILED)
        SKIP("no MREMAP_DONTUNMAP");
    prepare_private();
    check_race(hop_by_mremap);
}

static void hop_to_new_block(void) {
    static void *blocks[VICTIMS];
    current = (current + 1) % VICTIMS;
    void **block = malloc(2 * KIB);
    CHECK(block);
    victims_expect_apart(block, 2 * KIB);
    scrub();
    copy_to(block);
    free(blocks[current]);
    blocks[current] = block;
}

TEST_CASE(into_new_blocks) {
    prepare(heap_pages(area_size));
    check_race(hop_to_new_block);
}

static int channel[2];

static void hop_through_pipe(void) {
    void **place = next_place();
    CHECK(write(channel[1], places[current], sizeof *place) == sizeof *place);
    CHECK(read(channel[0], place, sizeof *place) == sizeof *place);
    leave_for(place);
}

TEST_CASE(written_by_the_kernel) {
    CHECK(pipe(channel) == 0);
    prepare_private();
    check_race(hop_through_pipe);
}

static int pollers[VICTIMS], always_ready;

// Each pointer spends every other round in the kernel alone.
static void hop_through_epoll(void) {
    void **place = next_place();
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = *places[current]};
    if (event.data.ptr) {
        CHECK(epoll_ctl(pollers[current], EPOLL_CTL_ADD, always_ready, &event) == 0);
    } else {
        CHECK(epoll_wait(pollers[current], &event, 1, 0) == 1);
        *place = event.data.ptr;
        CHECK(epoll_ctl(pollers[current], EPOLL_CTL_DEL, always_ready, NULL) == 0);
    }
    leave_for(place);
}

TEST_CASE(in_and_out_of_epoll) {
    always_ready = eventfd(1, 0);
    for (size_t i = 0; i < VICTIMS; i++)
        pollers[i] = epoll_create1(0);
    prepare_private();
    race_expect_held(hop_through_epoll);
    for (size_t i = 0; i < VICTIMS; i++) {
        CHECK(close(pollers[i]) == 0);
        *places[i] = NULL;
    }
    victims_expect_reused();
}

static void carry_on_own_stack(void) {
    void *slots[VICTIMS];
    for (size_t i = 0; i < VICTIMS; i++) {
        current = i;
        copy_to(opaque(&slots[i]));
    }
    sched_yield();
    for (size_t i = 0; i < VICTIMS; i++)
        hop();
}

static void hop_through_new_thread(void) {
    struct runner carrier;
    runner_start(&carrier, carry_on_own_stack);
    runner_join(&carrier);
}

TEST_CASE(by_threads_that_start_and_exit) {
    prepare_private();
    check_race(hop_through_new_thread);
}
