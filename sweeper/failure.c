#include "sweeper/failure.h"

#include <stdatomic.h>
#include <stddef.h>

static _Atomic(const char *) first;
static int first_error;

bool doubt_raise(const char *what, long result) {
    const char *none = NULL;
    if (atomic_compare_exchange_strong(&first, &none, what))
        first_error = (int)-result;
    return false;
}

bool doubt_raised(void) {
    return atomic_load(&first) != NULL;
}

struct doubt doubt_take(void) {
    return (struct doubt){atomic_exchange(&first, NULL), first_error};
}
