/* Short-lived objects beside a large heap that is rarely written, as in a server with a big cache.
 */
#include "bench/microbenchmarks/common.h"

#include <string.h>

enum { OBJECTS = 4 << 20, RECENT = 1024, ROUNDS = 16 << 20, ROUNDS_PER_WRITE = 4096 };

struct object {
    struct object *next;
    uint64_t data[30];
};

static struct object *old[OBJECTS];
static void *recent[RECENT];

static void churn(void) {
    uint64_t state = 1;
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t size = 16 + next_random(&state) % 500;
        free(recent[round % RECENT]);
        recent[round % RECENT] = memset(allocate(size), 1, size);
        if (round % ROUNDS_PER_WRITE == 0)
            old[next_random(&state) % OBJECTS]->data[0]++;
    }
}

int main(void) {
    for (size_t i = 0; i < OBJECTS; i++) {
        old[i] = allocate(sizeof **old);
        *old[i] = (struct object){.next = i ? old[i - 1] : NULL};
    }
    churn(); /* until the pace has settled */
    double wall = now_ns(), cpu = cpu_ns();
    churn();
    printf("time, ns\t%f\n", (now_ns() - wall) / ROUNDS);
    printf("CPU, ns\t%f\n", (cpu_ns() - cpu) / ROUNDS);
    printf("final RSS, MiB\t%f\n", memory_mib("Rss:"));
    printf("peak RSS, MiB\t%f\n", peak_rss_mib());
}
