#include "lib/pace/ledger.h"

#include "platform/sys.h"

static struct {
    /* Threads report what they free late, so a sweep can release more than has been added. */
    ptrdiff_t total;
    struct load young_held, whole_held;
    struct load whole_found; /* whole_held, as the whole sweep left it */
    uint64_t since, since_cpu;
} ledger;

static void restart_clocks(void) {
    ledger.since = sys_now();
    ledger.since_cpu = sys_process_time();
}

void ledger_add(size_t weight) {
    ledger.total += (ptrdiff_t)weight;
    if (!ledger.since)
        restart_clocks();
}

void ledger_remove(size_t weight) {
    ledger.total -= (ptrdiff_t)weight;
}

static size_t old_weight(void) {
    return excess(ledger.total > 0 ? (size_t)ledger.total : 0, ledger.young_held.weight);
}

/* What the whole sweep found pinned may have been young, and so have gone since. */
void ledger_note_young_sweep(struct load held) {
    ledger.young_held = held;
    size_t old = old_weight();
    if (old < ledger.whole_held.weight)
        ledger.whole_held = (struct load){(size_t)((double)ledger.whole_held.bytes * (double)old /
                                                   (double)ledger.whole_held.weight),
                                          old};
}

void ledger_note_whole_sweep(struct load held, size_t late) {
    ledger.total = (ptrdiff_t)held.weight - (ptrdiff_t)late;
    ledger.young_held = (struct load){0, 0};
    ledger.whole_held = ledger.whole_found = held;
    restart_clocks();
}

/* Pinned young objects are likely to be those that the last whole sweep found pinned, up to as
 * many.
 */
void ledger_note_epoch(void) {
    ledger.whole_held = (struct load){
        min_size(ledger.whole_held.bytes + ledger.young_held.bytes, ledger.whole_found.bytes),
        min_size(ledger.whole_held.weight + ledger.young_held.weight, ledger.whole_found.weight)};
    ledger.young_held = (struct load){0, 0};
}

size_t ledger_backlog(void) {
    return excess(old_weight(), ledger.whole_held.weight);
}

uint64_t ledger_age(void) {
    return ledger.since ? sys_now() - ledger.since : 0;
}

uint64_t ledger_cpu_age(void) {
    return ledger.since ? excess(sys_process_time(), ledger.since_cpu) : 0;
}

size_t ledger_young_held(void) {
    return ledger.young_held.weight;
}

size_t ledger_pinned(void) {
    return ledger.young_held.bytes + ledger.whole_held.bytes;
}

void ledger_start_afresh(void) {
    ledger = (__typeof__(ledger)){0};
}
