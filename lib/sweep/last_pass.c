#include "lib/sweep/last_pass.h"

#define FIRST_PATIENCE SECOND
#define LONGEST_PATIENCE (64 * SECOND)

/* Each change of stage hands the sweep, and the variables below, from one thread to the other. */
enum { IDLE, WANTED, RUNNING, MADE, DECLINED };
static atomic_uint stage;
static struct pass pass;
static struct pass_result *pass_result;
static long process;

/* A sweep that is given up starts again when the program next frees, so the wait grows. */
static uint64_t patience = FIRST_PATIENCE;

static bool advance(unsigned from, unsigned to) {
    return atomic_compare_exchange_strong(&stage, &from, to);
}

enum last_pass_answer last_pass_request(enum pass_kind kind, struct pass_result *result) {
    pass = (struct pass){kind, true, LAST_PASS_LIMIT};
    pass_result = result;
    process = SYS(getpid);
    atomic_store(&stage, WANTED);
    workers_wake();
    unsigned now;
    while ((now = atomic_load(&stage)) < MADE) {
        if (!sys_wait(&stage, now, patience) && advance(WANTED, IDLE)) {
            patience = min_size(2 * patience, LONGEST_PATIENCE);
            return LAST_PASS_MISSED;
        }
    }
    patience = FIRST_PATIENCE;
    atomic_store(&stage, IDLE);
    return now == MADE ? LAST_PASS_MADE : LAST_PASS_DECLINED;
}

/* Signals are blocked, so no handler can move a pointer or start a thread. */
static void stand_in(void *unused) {
    (void)unused;
    if (!advance(WANTED, RUNNING))
        return;
    bool is_alone = workers_program_has_one_thread();
    if (is_alone)
        *pass_result = sweep_pass(&pass);
    atomic_store(&stage, is_alone ? MADE : DECLINED);
}

bool last_pass_is_wanted(void) {
    return atomic_load(&stage) == WANTED;
}

/* The child of a vfork shares our memory, but not its parent's registers. */
void last_pass_attend(void) {
    if (!last_pass_is_wanted() || SYS(getpid) != process)
        return;
    if (!workers_run_on_mutator(stand_in))
        advance(WANTED, DECLINED);
    sys_wake(&stage, 1);
}

void last_pass_decline(void) {
    if (advance(WANTED, DECLINED))
        sys_wake(&stage, 1);
}

void last_pass_forget(void) {
    atomic_store(&stage, IDLE);
    patience = FIRST_PATIENCE;
}
