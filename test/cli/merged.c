// For the pass plugin: frees between accesses that it would like to merge or hoist, and dangling
// pointers that a check in the wrong place would stop at.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline))

struct node {
    struct node *next;
    long a, b;
};

long global[8];
static atomic_int step;

// The test counts the checks in these.

KEPT long one_object(struct node *node, int flag) {
    node->a += node->b;
    return flag ? (long)node->next : 0;
}

KEPT long no_object(int i, int j) {
    volatile long local[8] = {0};
    local[i] = global[j];
    return local[j];
}

KEPT long hoisted(const long *values, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum = sum * 3 + values[i];
    return sum;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
KEPT static void free_if(void *object, int flag) {
    if (flag)
        free(object);
}

KEPT long after_call(struct node *node, int flag) {
    node->a = 1;
    if (flag)
        free_if(node, flag);
    return node->b;
}

KEPT long freed_in_loop(long *values, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) {
        sum += values[i];
        free_if(values, i == 1);
    }
    return sum;
}

KEPT long along_list(const struct node *node) {
    long sum = node->b;
    for (; node; node = node->next)
        sum += node->a;
    return sum;
}

KEPT long one_of_two(struct node *live, struct node *other, int flag) {
    live->a = 1;
    return (flag ? other : live)->b;
}

KEPT long only_if_wanted(const long *values, const char *wanted, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++)
        if (wanted[i])
            sum = sum * 3 + values[i];
    return sum;
}

// The integer hides from the pass that this is a variable.
KEPT long thread_local_at(size_t offset) {
    static _Thread_local long numbers[8];
    return ++*(long *)((size_t)numbers + offset);
}

static void *free_when_told(void *node) {
    while (step != 1)
        ;
    free(node);
    step = 2;
    return NULL;
}

KEPT long after_waiting(struct node *node) {
    node->a = 1;
    step = 1;
    while (step != 2)
        ;
    return node->b;
}

int main(int argc, char **argv) {
#define IS(name) (strcmp(argv[argc - 1], name) == 0)
    struct node *volatile live = calloc(1, 64), *volatile freed = calloc(1, 64);
    static volatile long result, zero;
    free(freed);
    long *values = (long *)freed;
    pthread_t thread;
    if (IS("clean"))
        result = hoisted(values, zero) + only_if_wanted(values, (char *)live, zero + 4) +
                 one_of_two(live, freed, (int)zero) + after_call(live, (int)zero) +
                 thread_local_at(zero);
    if (IS("hoisted"))
        result = hoisted(values, argc);
    if (IS("after_call"))
        result = after_call(live, argc);
    if (IS("freed_in_loop"))
        result = freed_in_loop((long *)live, argc + 1);
    if (IS("one_of_two"))
        result = one_of_two(live, freed, argc);
    if (IS("only_if_wanted"))
        result = only_if_wanted(values, "\0\1", argc);
    if (IS("after_waiting") && pthread_create(&thread, NULL, free_when_told, live) == 0)
        result = after_waiting(live);
    live->next = freed;
    if (IS("along_list"))
        result = along_list(live);
    return result == -1;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
