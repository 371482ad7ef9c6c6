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

static uint64_t capacity = LAST_PASS_FITS;

uint64_t last_pass_capacity(void) {
    return capacity;
}

/* Makes the time what the leader would have taken without the program's thread. */
static void count_help(struct pass_result *result, uint64_t own_time) {
    uint64_t stall = result->time;
    result->time += own_time / (1 + workers_helper_count());
    if (stall > MILLISECOND)
        capacity = (capacity + LAST_PASS_FITS * min_size(result->time, 2 * stall) / stall) / 2;
}

static bool advance(unsigned from, unsigned to) {
    return atomic_compare_exchange_strong(&stage, &from, to);
}

enum last_pass_answer last_pass_request(enum pass_kind kind, struct pass_result *result) {
    pass = (struct pass){kind, true, LAST_PASS_LIMIT};
    pass_result = result;
    process = SYS(getpid);
    atomic_store(&stage, WANTED);
    workers_wake();
    uint64_t start = sys_cpu_time();
    unsigned now;
    /* The program is held up meanwhile, so the leader helps. */
    for (unsigned ticket; ticket = workers_ticket(), (now = atomic_load(&stage)) < MADE;) {
        if (!workers_help(ticket, patience) && advance(WANTED, IDLE)) {
            patience = min_size(2 * patience, LONGEST_PATIENCE);
            return LAST_PASS_MISSED;
        }
    }
    patience = FIRST_PATIENCE;
    atomic_store(&stage, IDLE);
    if (now == MADE)
        count_help(result, sys_cpu_time() - start);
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
    workers_wake();
}

void last_pass_decline(void) {
    if (advance(WANTED, DECLINED))
        workers_wake();
}

void last_pass_forget(void) {
    atomic_store(&stage, IDLE);
    patience = FIRST_PATIENCE;
    capacity = LAST_PASS_FITS;
}
