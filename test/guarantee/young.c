// Arranges for each kind of evidence, and tells whether objects can have become old.
#include "young.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const char *evidence;
static bool is_excused, is_prepared_for_good;
static uint64_t epoch;

bool young_evidence_is(const char *name) {
    return evidence && strcmp(evidence, name) == 0;
}

__attribute__((constructor)) static void enter_mode(void) {
    evidence = getenv("TEST_EVIDENCE");
    is_excused = getenv("TEST_OUTLASTS_YOUNG_SWEEPS");
    if (!young_evidence_is("fork"))
        return;
    pid_t child = fork();
    if (child) {
        join_child(child);
        _exit(0);
    }
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
}

// The child keeps no descriptor open, and closes the pipe last to say so.
void young_fork_idle_child(pid_t (*fork_by)(void)) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork_by();
    if (child == 0) {
        CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(ends[1], 0) == 0);
        closefrom(1);
        close(0);
        for (;;)
            pause();
    }
    CHECK(child > 0 && close(ends[1]) == 0);
    CHECK(read(ends[0], &(char){0}, 1) == 0 && close(ends[0]) == 0);
}

static void prepare(bool needs_evidence) {
    if (!evidence || is_prepared_for_good)
        return;
    if (young_evidence_is("fork"))
        young_fork_idle_child(fork);
    uint64_t young = counter("sweeps_young"), partial = counter("sweeps_partial");
    sweep_now();
    CHECK_CMP(counter("sweeps_young"), >, young);
    CHECKF(!needs_evidence || counter("sweeps_partial") > partial, "the evidence is not %s",
           evidence);
    epoch = counter("epochs");
}

void young_prepare(void) {
    prepare(!young_evidence_is("none"));
}

void young_prepare_once(void) {
    young_prepare();
    is_prepared_for_good = true;
}

void young_prepare_if_possible(void) {
    prepare(false);
    is_prepared_for_good = true;
}

void young_use_up_old_objects(size_t size) {
    for (int i = 0; evidence && size < 16 * KIB && i < 64; i++)
        CHECK(opaque(malloc(size)));
}

void young_sweep_to_release(void) {
    bool is_tracking = young_evidence_is("soft-dirty") || young_evidence_is("userfaultfd");
    if (is_excused || (is_tracking && counter("epochs") != epoch))
        sweep_whole();
    else
        sweep_now();
}

void young_excuse(void) {
    is_excused = true;
}

void young_continue_in_a_child(void) {
    pid_t child = fork();
    if (child) {
        join_child(child);
        _exit(0);
    }
}
