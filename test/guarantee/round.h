// One round of a race between a container and a sweep, judged by what malloc returns afterwards.
// Run with threshold=1,max_threshold=1, so that a sweep is due after every MiB or so.
#pragma once

#include "movers.h"

constexpr size_t ROUND_VICTIMS = 128;

struct Round {
    size_t reused;  // victims that were handed out again, though the container points to them
    bool was_exact; // every sweep in the round was counted as exact
};

// Puts pointers to new victims in the container, frees the victims, and calls `race`. Then waits,
// while nothing moves, for any sweep that is still running.
Round play_round(Mover &mover, void (*race)(Mover &));

// A race: moves and frees until a sweep has ended.
void move_during_a_sweep(Mover &mover);
