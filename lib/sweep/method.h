/* Chooses, once for each sweep, which objects it deals with and how it marks. For the leader. */
#pragma once

#include "lib/sweep/candidates.h"
#include "lib/sweep/passes.h"

/* Why there is a sweep. A later one serves for those before it. */
enum purpose {
    PURPOSE_ROUTINE,
    PURPOSE_YOUNG,
    PURPOSE_TRIM, /* to give back memory, by whichever way is cheaper */
    PURPOSE_WHOLE,
    PURPOSE_COUNT
};

enum leadership {
    LED_BY_WORKER,
    LED_BY_MUTATOR,         /* the program's only thread */
    LED_BY_MUTATOR_BRIEFLY, /* the same, which would rather start a worker than take long */
};

struct method {
    enum {
        METHOD_SWEEP,
        METHOD_GIVE_BACK,    /* no marking, but the pages in quarantine go */
        METHOD_NOTHING,      /* all that is in quarantine has just become old, and can wait */
        METHOD_NEEDS_WORKER, /* for LED_BY_MUTATOR_BRIEFLY */
    } action;
    const struct scope *scope;
    const struct marking *marking;
    passes_fn *make_passes;
    bool is_exceptional; /* a whole sweep among much cheaper young ones */
};

/* `freed` is the weight that is new since the last sweep. With `program_is_quiet`, no thread will
 * come by for a last pass. This may begin an epoch. */
struct method method_choose(enum purpose purpose, enum leadership leadership, bool program_is_quiet,
                            size_t freed, size_t heap_size);

/* What the last sweep's lock-in and recycling took, in nanoseconds. */
void method_note_overhead(uint64_t time);

/* The pages in quarantine have just been given back, or all of it has been swept. */
void method_note_trimmed(void);

/* Whether the program's only thread could have made the latest sweeps by itself. */
bool method_can_do_without_thread(void);
