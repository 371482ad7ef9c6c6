/* Usage: micro_blocks PATTERN
 *
 * Ordinary ways of using big, sparse and aligned blocks. */
#include "bench/microbenchmarks/common.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

static uint64_t state = 1;

/* Keeps the compiler from dropping the block, or what was stored in it. */
static char *used(void *block) {
    if (!block)
        fail("out of memory");
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static void *filled(void *block, size_t size) {
    return used(memset(used(block), 1, size));
}

static double replace_buffer_us(size_t size, size_t rounds) {
    double start = cpu_ns();
    for (size_t i = 0; i < rounds; i++)
        free(filled(malloc(size), size));
    return (cpu_ns() - start) / 1e3 / (double)rounds;
}

static void buffers(void) {
    static const size_t sizes[] = {64 * KIB, 192 * KIB, 256 * KIB, 512 * KIB, 1536 * KIB, 4 * MIB};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        replace_buffer_us(sizes[i], 512 * MIB / sizes[i]);
        printf("%zu KiB\t%f\n", sizes[i] / KIB, replace_buffer_us(sizes[i], 2048 * MIB / sizes[i]));
    }
}

static void sparse(void) {
    enum { TABLES = 1000, STACKS = 4000, ROUNDS = 100000, USED = 2048 };
    static char *stacks[STACKS];
    double start = cpu_ns();
    for (size_t i = 0; i < ROUNDS; i++) {
        char **stack = &stacks[i < STACKS ? i : next_random(&state) % STACKS];
        free(*stack);
        *stack = allocate(128 * KIB);
        filled(*stack + 128 * KIB - USED, USED);
    }
    printf("one of 4,000 stacks of 128 KiB\t%f\n", (cpu_ns() - start) / 1e3 / ROUNDS);
    for (size_t i = 0; i < STACKS; i++)
        free(stacks[i]);
    start = cpu_ns();
    for (size_t i = 0; i < TABLES; i++) {
        char *table = used(calloc(1000, MIB));
        filled(table + i * MIB, 1);
        free(table);
    }
    printf("a zeroed table of 1 GB\t%f\n", (cpu_ns() - start) / 1e3 / TABLES);
}

static void aligned(void) {
    enum { SIZE = 4 * KIB, COUNT = 256 * MIB / SIZE };
    static void *pages[COUNT];
    for (size_t i = 0; i < (size_t)4 * COUNT; i++) {
        void **page = &pages[i < COUNT ? i : next_random(&state) % COUNT];
        free(*page);
        *page = filled(aligned_alloc(SIZE, SIZE), SIZE);
    }
    printf("256 MiB of aligned pages, replaced at random\t%f\n", peak_rss_mib());
}

static void shrunk(void) {
    enum { COUNT = 512 };
    static void *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = used(realloc(filled(malloc(MIB), MIB), MIB * 55 / 100));
    used(blocks);
    printf("512 blocks of 1 MiB, each shrunk to 55%%\t%f\n", peak_rss_mib());
}

static const struct {
    const char *name;
    void (*run)(void);
} patterns[] = {{"buffers", buffers}, {"sparse", sparse}, {"aligned", aligned}, {"shrunk", shrunk}};

int main(int count, char **words) {
    for (size_t i = 0; count == 2 && i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(words[1], patterns[i].name) == 0) {
            patterns[i].run();
            return 0;
        }
    }
    fail("usage: micro_blocks buffers|sparse|aligned|shrunk");
}
