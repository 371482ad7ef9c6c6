#include "lib/diagnose/places.h"

#include "lib/diagnose/names.h"
#include "platform/text.h"

#include <stdatomic.h>
#include <string.h>

/* Three of the program's functions make a place. A C++ function without a name is more often than
 * not a template of the library's, so it counts for less. */
#define PLACE_WEIGHT 9
#define MAX_LIBRARY_FRAMES 3

enum role { RUNTIME, LIBRARY, WRAPPER, NAMELESS, OWN };
#define ROLE_BITS 3

bool places_is_runtime(const char *module) {
    static const char *const names[] = {"libc.so",  "ld-linux",    "libstdc++.so",   "libc++",
                                        "libgcc_s", "jemalloc.so", "minesweeper.so", NULL};
    const char *slash = strrchr(module, '/');
    return text_starts_with_any(slash ? slash + 1 : module, names);
}

/* The standard libraries of C++ and Rust, whose templates are compiled into the program. */
static bool is_standard(const char *mangled) {
    static const char *const spaces[] = {"St", "Sa", "Sb",    "Ss",     "9__gnu_cxx", "3std",
                                         "dl", "da", "4core", "5alloc", NULL};
    if (!text_skip(&mangled, "_Z"))
        return false;
    while (*mangled && strchr("ZNKVRO", *mangled))
        mangled++;
    return text_starts_with_any(mangled, spaces);
}

/* As in xfree, PyMem_RawFree or sqlite3DbRealloc. */
static bool wraps_allocator(const char *symbol) {
    return strstr(symbol, "free") || strstr(symbol, "Free") || strstr(symbol, "alloc") ||
           strstr(symbol, "Alloc");
}

static enum role look_up(uintptr_t address) {
    static const char *const system_folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/",
                                                 NULL};
    struct name name;
    if (!names_find_mangled(address, &name))
        return OWN;
    if (places_is_runtime(name.module) || is_standard(name.symbol))
        return RUNTIME;
    if (!name.is_in_program && text_starts_with_any(name.module, system_folders))
        return LIBRARY;
    if (!name.symbol[0])
        return names_has_cxx() ? NAMELESS : OWN;
    return wraps_allocator(name.symbol) ? WRAPPER : OWN;
}

/* Looking up a name reads a file. Relaxed: each entry stands alone. */
static enum role role_of(uintptr_t address) {
    static _Atomic uint64_t known[4096];
    _Atomic uint64_t *entry = &known[places_mix(0, address) % COUNT_OF(known)];
    uint64_t value = atomic_load_explicit(entry, memory_order_relaxed);
    if (value >> ROLE_BITS != address) {
        value = address << ROLE_BITS | look_up(address);
        atomic_store_explicit(entry, value, memory_order_relaxed);
    }
    return (enum role)(value % (1 << ROLE_BITS));
}

uint64_t places_identify(const struct stack *stack) {
    static const unsigned weights[] = {[NAMELESS] = 1, [OWN] = 3};
    uint64_t hash = 0;
    unsigned weight = 0, library_frames = 0;
    for (size_t i = 0; i < stack->depth && weight < PLACE_WEIGHT; i++) {
        enum role role = role_of(stack->frames[i]);
        bool recurs = i && stack->frames[i] == stack->frames[i - 1];
        if (role == RUNTIME || recurs || (role == LIBRARY && ++library_frames > MAX_LIBRARY_FRAMES))
            continue;
        hash = places_mix(hash, stack->frames[i]);
        weight += weights[role];
    }
    return hash || !stack->depth ? hash : places_mix(0, stack->frames[0]);
}
