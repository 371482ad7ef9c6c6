#include "lib/pace/purger.h"

#include "lib/heap/spares.h"
#include "lib/heap/standby.h"
#include "lib/pace/pacer.h"
#include "lib/pace/triggers.h"
#include "platform/sys.h"

#include <jemalloc/jemalloc_layer.h>

/* A window also ends after this many sweeps. */
#define WINDOW_SWEEPS 32

/* Each purge interrupts the other CPUs, so long runs of pages go first. */
#define LONG_RUN (128 * KIB)
#define SHORT_RUN (16 * KIB)

/* Less is not worth waking up for, or the price of short runs. */
#define MUCH MIB

/* Free pages only come from sweeps, so they are fewest at a review. */
static struct {
    uint64_t start;
    size_t first, fewest; /* free bytes */
    size_t spares;
    unsigned sweeps;
} window;

static void purge(size_t bytes, size_t shortest) {
    size_t free_bytes = jemalloc_layer_dirty();
    if (bytes && free_bytes && STUDY_ALLOWS(purge))
        jemalloc_layer_purge((unsigned)(min_size(bytes, free_bytes) * 100 / free_bytes), shortest);
}

void purger_purge_all(void) {
    spares_flush();
    standby_retire(true);
    purge(SIZE_MAX, 0);
}

void purger_review(bool in_sweep) {
    size_t free_bytes = jemalloc_layer_dirty();
    uint64_t now = sys_now();
    window.fewest = min_size(window.fewest, free_bytes);
    window.sweeps += in_sweep;
    if (now && window.sweeps < WINDOW_SWEEPS && now - window.start < pacer_purge_window())
        return;

    standby_retire(false);
    if (!window.sweeps && spares_size() > window.spares - window.spares / 8)
        spares_flush();
    /* Cycles vary; and between sweeps, the program may go on taking pages as it has done. */
    size_t reserve = window.sweeps ? max_size(pacer_trigger() / 4, min_size(pacer_trigger(), MUCH))
                                   : 2 * excess(window.first, free_bytes);
    size_t amount = triggers_purge_amount(window.fewest, reserve), goal = free_bytes - amount;
    purge(amount, LONG_RUN);
    size_t missing = excess(jemalloc_layer_dirty(), goal);
    if (missing > max_size(MUCH, pacer_trigger() / 4))
        purge(missing, SHORT_RUN);

    window.start = now;
    window.first = jemalloc_layer_dirty();
    window.spares = spares_size();
    window.fewest = SIZE_MAX;
    window.sweeps = 0;
}

size_t purger_free_size(void) {
    return jemalloc_layer_dirty() + spares_size() + standby_size();
}

uint64_t purger_patience(void) {
    return purger_free_size() > MUCH ? pacer_purge_window() : FOREVER;
}
