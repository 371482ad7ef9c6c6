// A double free inside two inlined functions. The tests build it in many ways.
#include <stdlib.h>

static void *volatile item;

static inline __attribute__((always_inline)) void drop(void) {
    free(item); // in drop
    item = NULL;
}

static inline __attribute__((always_inline)) void clear(void) {
    drop(); // in clear
}

__attribute__((noinline)) static void finish(void) {
    item = malloc(8);
    free(item);
    clear(); // in finish
}

int main(void) {
    finish();
    return 0;
}
