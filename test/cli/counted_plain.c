/* The code that counted.c calls, and that is not rebuilt. */
#include <stdlib.h>

static void *volatile kept;

void plain_keep(void *pointer) {
    kept = pointer;
}

void plain_keep_first(void **array) {
    kept = array[0];
}

void plain_keep_result(void *(*function)(void)) {
    kept = function();
}

void *plain_make(size_t size) {
    return kept = malloc(size);
}
