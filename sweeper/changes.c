#include "sweeper/changes.h"

#include "platform/range_set.h"

static _Atomic uint64_t count, move_count, shared_count;
static atomic_bool lost_evidence, advised[ADVICE_COUNT];

/* Once a set has been full, it is taken to hold every address. */
static struct shared_ranges {
    struct range_set known;
    atomic_bool overflowed;
} read_only, writable;

static void add(struct shared_ranges *ranges, struct range pages) {
    if (!atomic_load(&ranges->overflowed) && !range_set_add(&ranges->known, pages))
        atomic_store(&ranges->overflowed, true);
}

static bool overlaps(struct shared_ranges *ranges, struct range pages) {
    return atomic_load(&ranges->overflowed) || range_set_overlaps(&ranges->known, pages);
}

void changes_note_mappings(void) {
    atomic_fetch_add(&count, 1);
}

uint64_t changes_count(void) {
    return atomic_load(&count);
}

void changes_note_move(void) {
    atomic_fetch_add(&move_count, 1);
}

uint64_t changes_move_count(void) {
    return atomic_load(&move_count);
}

void changes_note_shared(struct range pages, bool is_writable) {
    atomic_fetch_add(&shared_count, 1);
    add(is_writable ? &writable : &read_only, pages);
}

uint64_t changes_shared_count(void) {
    return atomic_load(&shared_count);
}

void changes_note_writable(struct range pages) {
    if (overlaps(&read_only, pages))
        add(&writable, pages);
}

void changes_note_discarding(struct range pages) {
    if (overlaps(&writable, pages))
        atomic_store(&lost_evidence, true);
}

void changes_note_unmapped(struct range pages, uint64_t shared_count_before) {
    changes_note_discarding(pages); /* an epoch may have begun since the first note */
    if (!changes_was_shared(pages))
        return;
    range_set_remove(&read_only.known, pages, true);
    range_set_remove(&writable.known, pages, true);
    /* Another thread may have got these addresses for a shared mapping already. */
    if (changes_shared_count() != shared_count_before)
        add(&writable, pages);
}

bool changes_was_shared(struct range pages) {
    return overlaps(&read_only, pages) || overlaps(&writable, pages);
}

bool changes_was_writable(struct range pages) {
    return overlaps(&writable, pages);
}

bool changes_take_lost_evidence(void) {
    return atomic_exchange(&lost_evidence, false);
}

void changes_note_advice(enum changes_advice advice) {
    atomic_store(&advised[advice], true);
}

bool changes_has_advice(enum changes_advice advice) {
    return atomic_load(&advised[advice]);
}
