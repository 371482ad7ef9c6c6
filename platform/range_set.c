#include "platform/range_set.h"

#define UNIT ((size_t)4096)
#define LENGTH_BITS 28
#define MAX_LENGTH (((uint64_t)1 << LENGTH_BITS) - 1)

static uint64_t pack(struct range pages) {
    return min_size(range_size(pages) / UNIT, MAX_LENGTH) << (64 - LENGTH_BITS) |
           pages.start / UNIT;
}

static struct range unpack(uint64_t word) {
    uintptr_t start = (word & UINT64_MAX >> LENGTH_BITS) * UNIT;
    return (struct range){start, start + (word >> (64 - LENGTH_BITS)) * UNIT};
}

static bool overlap(struct range a, struct range b) {
    return a.start < b.end && b.start < a.end;
}

bool range_set_add(struct range_set *set, struct range pages) {
    for (size_t i = 0; i < atomic_load(&set->used); i++)
        if (atomic_load(&set->words[i]) == pack(pages))
            return true;
    for (size_t i = 0; i < RANGE_SET_CAPACITY; i++) {
        size_t expected_used = i;
        atomic_compare_exchange_strong(&set->used, &expected_used, i + 1);
        uint64_t empty = 0;
        if (atomic_compare_exchange_strong(&set->words[i], &empty, pack(pages)))
            return true;
    }
    return false;
}

bool range_set_remove(struct range_set *set, struct range range, bool only_within) {
    bool any = false;
    for (size_t i = 0, count = atomic_load(&set->used); i < count; i++) {
        uint64_t word = atomic_load(&set->words[i]);
        struct range member = unpack(word);
        if (overlap(member, range) &&
            (!only_within || (range.start <= member.start && member.end <= range.end)))
            any |= atomic_compare_exchange_strong(&set->words[i], &word, 0);
    }
    return any;
}

bool range_set_overlaps(struct range_set *set, struct range range) {
    for (size_t i = 0, count = atomic_load(&set->used); i < count; i++)
        if (overlap(unpack(atomic_load(&set->words[i])), range))
            return true;
    return false;
}

size_t range_set_list(struct range_set *set, struct range ranges[RANGE_SET_CAPACITY]) {
    size_t count = 0;
    for (size_t i = 0; i < atomic_load(&set->used); i++) {
        uint64_t word = atomic_load(&set->words[i]);
        if (word)
            range_insert(ranges, count++, unpack(word));
    }
    return count;
}
