// Dangling pointers that ordinary code moves during a sweep. The arguments are the way of moving,
// from movers.h, and the kind of process, which decides where a sweep runs:
//   small   on the program's thread, whole
//   led     a leader has the program's thread make the only pass
//   large   a leader makes a first pass if need be, and the last covers the pages tracked as
//   written forked  the same, in a child that tells written pages from those that it still shares
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <sys/time.h>
#include <thread>
#include <unistd.h>

#include "round.h"

extern "C" {
#include "memory.h"
}

namespace {

// Only a control, or a machine on which few sweeps are exact, comes near the limit.
constexpr int ROUNDS = 30, LONG_ROUNDS = 8, ROUND_LIMIT = 10000;

bool process_is(const char *kind) {
    return strcmp(test_argument(1), kind) == 0;
}

bool has_ballast() {
    return process_is("large") || process_is("forked");
}

// No sweep of that mode is exact, so it answers for them all, and runs until it is caught.
bool is_control() {
    const char *options = getenv("MINESWEEPER_OPTIONS");
    return options && strstr(options, "mode=concurrent");
}

// In a child, because the product gives way to a process that opens a userfaultfd.
void skip_without_tracking() {
    pid_t child = fork();
    if (child == 0) {
        if (!kernel_has_userfaultfd())
            SKIP("writes cannot be tracked here");
        _exit(0);
    }
    join_child(child);
}

void prepare_process() {
    if (process_is("large"))
        skip_without_tracking();
    // Too much to read in one stall.
    if (has_ballast())
        memset(map_memory(128 * MIB, MAP_PRIVATE, -1), 1, 128 * MIB);
    if (!process_is("forked"))
        return;
    if (pid_t child = fork()) {
        join_child(child);
        _exit(0);
    }
}

// A change of user sends the leader away. One that a thread has called for outlives that thread.
void prepare_round() {
    if (process_is("small"))
        CHECK(setuid(getuid()) == 0);
    else if (process_is("led") && status_field("Threads") == 1)
        std::thread(sweep_now).join();
}

void expect_held(const Round &round) {
    CHECK_PROTECTION(round.reused == 0, "%zu of %zu freed objects were handed out again too early",
                     round.reused, ROUND_VICTIMS);
}

void check_exact_sweeps(void (*race)(Mover &)) {
    prepare_process();
    Mover &mover = mover_named(test_argument(0));
    for (int played = 0, judged = 0; judged < (has_ballast() ? LONG_ROUNDS : ROUNDS); played++) {
        CHECKF(played < ROUND_LIMIT, "only %d of %d rounds had exact sweeps", judged, played);
        prepare_round();
        Round round = play_round(mover, race);
        if (round.was_exact || is_control())
            expect_held(round);
        bool has_leader = status_field("Threads") > 1;
        judged += round.was_exact && has_leader != process_is("small");
    }
}

Mover *moved_by_handler;

void set_timer(long microseconds) {
    const itimerval timer = {{0, 0}, {0, microseconds}};
    CHECK(setitimer(ITIMER_REAL, &timer, nullptr) == 0);
}

void move_and_come_back(int) {
    moved_by_handler->move();
    set_timer(100);
}

// These sweeps are whole ones, which a large process makes in two passes.
void move_in_a_handler(Mover &mover) {
    moved_by_handler = &mover;
    CHECK(signal(SIGALRM, move_and_come_back) != SIG_ERR);
    set_timer(100);
    sweep_now();
    CHECK(signal(SIGALRM, SIG_IGN) != SIG_ERR);
}

void move_on_a_new_thread(Mover &mover) {
    std::thread(move_during_a_sweep, std::ref(mover)).join();
}

} // namespace

TEST_CASE(one_thread) {
    check_exact_sweeps(move_during_a_sweep);
}

TEST_CASE(signal_handler) {
    check_exact_sweeps(move_in_a_handler);
}

// Every sweep answers for these: in strict mode, or where the old place is freed.
TEST_CASE(two_threads) {
    Mover &mover = mover_named(test_argument(0));
    for (int played = 0; played < (is_control() ? ROUND_LIMIT : ROUNDS); played++)
        expect_held(play_round(mover, move_on_a_new_thread));
}
