// Pointers in blocks that realloc keeps moving while sweeps run. The program does not move them
// itself, so this holds in every mode.
#include <stdlib.h>
#include <string.h>

#include "memory.h"
#include "race.h"
#include "runner.h"
#include "victims.h"

static void *carriers[VICTIMS];
static size_t carrier_size, turn, moves;

// Fresh memory keeps coming from new places, before and behind the scan. A block grows by a
// factor that rules out staying in a slab, and shrinks to a size that must go into one.
static void move_one(void) {
    size_t i = turn % VICTIMS;
    bool grow = turn++ / VICTIMS % 2 == 0;
    hidden_t before = hide(carriers[i]);
    size_t size = grow ? carrier_size : 24;
    carriers[i] = realloc(carriers[i], size);
    CHECK(carriers[i]);
    victims_expect_apart(carriers[i], size);
    moves += hide(carriers[i]) != before;
    scrub();
}

static void check_moving_carriers(size_t size) {
    carrier_size = size;
    victims_create(VICTIMS);
    for (size_t i = 0; i < VICTIMS; i++) {
        carriers[i] = calloc(1, 24);
        CHECK(carriers[i]);
        victim_store(i, carriers[i], 0);
    }
    heap_pages(8 * MIB); // Makes each scan last.
    race_expect_held(move_one);
    CHECK_CMP(moves, >, 0);
    for (size_t i = 0; i < VICTIMS; i++)
        explicit_bzero(carriers[i], sizeof(void *));
    victims_expect_reused();
}

TEST_CASE(small_carrier) {
    check_moving_carriers(1000);
}

TEST_CASE(medium_carrier) {
    check_moving_carriers(20 * KIB);
}

TEST_CASE(large_carrier) {
    check_moving_carriers(300 * KIB);
}

static atomic_int has_returned, may_store;

NOINLINE static hidden_t move_unseen(void) {
    void *moved = realloc(carriers[0], carrier_size);
    CHECK(moved && moved != carriers[0]);
    return hide(moved);
}

// As a thread does that loses its CPU with realloc's result still in a register.
static void move_and_store_late(void) {
    hidden_t moved = move_unseen();
    scrub();
    has_returned = 1;
    await(&may_store);
    carriers[0] = reveal(moved);
}

static void check_late_store(size_t size) {
    carrier_size = size;
    carriers[0] = calloc(VICTIMS, sizeof(void *));
    CHECK(carriers[0]);
    victims_plant(carriers[0]);
    struct runner mover;
    runner_start(&mover, move_and_store_late);
    await(&has_returned);
    victims_expect_held();
    may_store = 1;
    runner_join(&mover);
    victims_erase(carriers[0]);
    victims_expect_reused();
}

TEST_CASE(small_carrier_not_yet_stored) {
    check_late_store(1000);
}

TEST_CASE(large_carrier_not_yet_stored) {
    check_late_store(300 * KIB);
}
