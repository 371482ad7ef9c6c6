#include "lib/diagnose/triage.h"

#include "lib/base/log.h"
#include "lib/base/stats.h"
#include "lib/base/suppressions.h"
#include "lib/diagnose/places.h"
#include "platform/sys.h"

#define MAX_BUGS 4096
#define MAX_PROBES 32

/* A slot has a hash above a count. A forked child counts for itself. */
#define COUNT_MASK ((uint64_t)0xff)
static _Atomic uint64_t bugs[MAX_BUGS], beyond_table;
static atomic_int counting_process;

static _Thread_local bool was_suppressed;

static void forget_parents_bugs(void) {
    int process = (int)SYS(getpid);
    int earlier = atomic_exchange(&counting_process, process);
    if (!earlier || earlier == process)
        return;
    for (size_t i = 0; i < MAX_BUGS; i++)
        atomic_store(&bugs[i], 0);
    atomic_store(&beyond_table, 0);
}

/* Bugs that find no room count as one. */
static _Atomic uint64_t *slot_for(uint64_t bug) {
    uint64_t tag = (bug & ~COUNT_MASK) | (COUNT_MASK + 1);
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        _Atomic uint64_t *slot = &bugs[(bug + probe) % MAX_BUGS];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(slot, &found, tag) || (found & ~COUNT_MASK) == tag)
            return slot;
    }
    return &beyond_table;
}

/* Returns the report's number among its bug's, or 0 if it is one too many. */
static unsigned count_report(_Atomic uint64_t *slot) {
    for (uint64_t found = atomic_load(slot); (found & COUNT_MASK) < TRIAGE_LIMIT;)
        if (atomic_compare_exchange_weak(slot, &found, found + 1))
            return (unsigned)(found & COUNT_MASK) + 1;
    return 0;
}

static uint64_t hash_of(const char *kind) {
    uint64_t hash = 0;
    while (*kind)
        hash = places_mix(hash, (unsigned char)*kind++);
    return hash;
}

/* Without a stack, the object's size is all that tells bugs apart. */
static uint64_t identify(const char *kind, const struct draft *draft) {
    uint64_t hash = places_mix(hash_of(kind), draft->detail);
    for (size_t i = 0; i < draft->count; i++)
        if (draft->gaps[i].tells_bug)
            hash = places_mix(hash, places_identify(&draft->stacks[i]));
    return draft->count ? hash : places_mix(hash, draft->object_size);
}

static bool frame_matches(const char *kind, uintptr_t address, const struct lines *lines) {
    struct name name;
    struct frame frame;
    if (!frames_find(address, lines, &name, &frame))
        return false;
    for (const struct source *at = frame.sources; at < frame.sources + frame.source_count; at++)
        if (suppressions_match(kind, at->function) || suppressions_match(kind, at->file))
            return true;
    return suppressions_match(kind, frame.module);
}

static bool any_frame_matches(const char *kind, const struct draft *draft,
                              const struct lines *lines) {
    for (const struct stack *stack = draft->stacks; stack < draft->stacks + draft->count; stack++)
        for (size_t i = 0; i < stack->depth; i++)
            if (frame_matches(kind, stack->frames[i], lines))
                return true;
    return false;
}

/* A suppressed bug may recur without end, so the stacks that matched are remembered, and lines are
 * asked for only if the names alone do not match. If none matches, `lines` has the answer. */
static bool stacks_match(const char *kind, const struct draft *draft, struct lines *lines) {
    static _Atomic uint64_t matched[MAX_BUGS];
    uint64_t hash = hash_of(kind);
    for (const struct stack *stack = draft->stacks; stack < draft->stacks + draft->count; stack++)
        for (size_t i = 0; i < stack->depth; i++)
            hash = places_mix(hash, stack->frames[i]);
    _Atomic uint64_t *known = &matched[hash % MAX_BUGS];
    lines->size = 0;
    if (atomic_load(known) != hash && !any_frame_matches(kind, draft, lines)) {
        lines_ask(lines, draft->stacks, draft->count);
        if (!lines->size || !any_frame_matches(kind, draft, lines))
            return false;
    }
    atomic_store(known, hash);
    return true;
}

static bool suppress(void) {
    stats_add(STAT_reports_suppressed, 1);
    was_suppressed = true;
    return false;
}

static bool admit(struct text *report, _Atomic uint64_t *slot) {
    unsigned number = count_report(slot);
    if (number == TRIAGE_LIMIT)
        log_line(report, 1, "further ones are only counted%s",
                 slot == &beyond_table ? ", and so are further bugs" : "; other bugs are reported");
    if (number)
        log_number(report, "occurrence", number);
    return number != 0;
}

__attribute__((noinline)) static bool judge_draft(struct text *report, const char *kind,
                                                  const struct draft *draft) {
    if (draft->has_suppressed_name)
        return suppress();
    _Atomic uint64_t *slot = slot_for(identify(kind, draft));
    if ((atomic_load(slot) & COUNT_MASK) == TRIAGE_LIMIT)
        return false;
    struct lines lines;
    bool has_rules = suppressions_exist(kind);
    if (has_rules && stacks_match(kind, draft, &lines))
        return suppress();
    if (!admit(report, slot))
        return false;
    if (!has_rules)
        lines_ask(&lines, draft->stacks, draft->count);
    frames_insert(report, draft, &lines);
    return true;
}

bool triage_judge(struct text *report, const char *kind, const struct draft *draft) {
    was_suppressed = false;
    if (suppressions_match(kind, ""))
        return suppress();
    forget_parents_bugs();
    return draft ? judge_draft(report, kind, draft) : admit(report, slot_for(hash_of(kind)));
}

bool triage_suppressed_last(void) {
    return was_suppressed;
}
