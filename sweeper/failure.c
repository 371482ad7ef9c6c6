#include "sweeper/failure.h"

#include <stdatomic.h>
#include <stddef.h>

static _Atomic(const char *) first;
static int first_error;

bool failure_raise(const char *what, long result) {
    const char *none = NULL;
    if (atomic_compare_exchange_strong(&first, &none, what))
        first_error = (int)-result;
    return false;
}

bool failure_is_raised(void) {
    return atomic_load(&first) != NULL;
}

const char *failure_peek(void) {
    return atomic_load(&first);
}

struct failure failure_take(void) {
    return (struct failure){atomic_exchange(&first, NULL), first_error};
}
