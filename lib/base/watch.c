#include "lib/base/watch.h"

#define MAX_WATCHERS 8

struct watching watching;
static const struct watcher *watchers[MAX_WATCHERS + 1];

#define EACH_WATCHER_WITH(member)                                                                  \
    for (const struct watcher **each = watchers; *each; each++)                                    \
        if ((*each)->member)

void watch_add(const struct watcher *watcher) {
    size_t count = 0;
    while (watchers[count])
        count++;
    if (count == MAX_WATCHERS)
        __builtin_trap();
    watchers[count] = watcher;
    watching.allocations |= watcher->allocated && !watcher->guarded_only;
    watching.deaths |= watcher->dying || watcher->report;
    watching.releases |= watcher->releasing != NULL;
}

bool watch_allocated(void *object, uintptr_t caller) {
    bool watched = false;
    EACH_WATCHER_WITH(allocated) {
        watched |= (*each)->allocated(object, caller);
    }
    return watched;
}

void watch_freed(void *object) {
    EACH_WATCHER_WITH(freed) {
        (*each)->freed(object);
    }
}

void watch_report(void) {
    EACH_WATCHER_WITH(report) {
        (*each)->report();
    }
}

void watch_releasing(uintptr_t first, size_t size, uint64_t objects, bool zeroed) {
    EACH_WATCHER_WITH(releasing) {
        (*each)->releasing(first, size, objects, zeroed);
    }
}

void watch_before_marking(void) {
    EACH_WATCHER_WITH(before_marking) {
        (*each)->before_marking();
    }
}

void watch_after_marking(bool good) {
    EACH_WATCHER_WITH(after_marking) {
        (*each)->after_marking(good);
    }
}

void watch_dying(void) {
    EACH_WATCHER_WITH(dying) {
        (*each)->dying();
    }
    watch_report();
}

void watch_forget(void) {
    EACH_WATCHER_WITH(forget) {
        (*each)->forget();
    }
}
