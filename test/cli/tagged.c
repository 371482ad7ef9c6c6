// For `minesweeper cc --tags`. Each case prints what it has found.
#include <malloc.h>
#include <minesweeper.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define UNCHECKED __attribute__((noinline, no_sanitize("kernel-address")))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define SIZE 200
#define TAGS 15

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
static void *(*volatile allocate)(size_t) = malloc;
static void (*volatile release)(void *) = free;

static uintptr_t slot_of(const void *pointer) {
    return (uintptr_t)pointer & ~((uintptr_t)15 << 40);
}

static int status_of(long child) {
    int status = -1;
    waitpid((pid_t)child, &status, __WALL);
    return status;
}

static int is_caught(const volatile char *pointer) {
    pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        _exit(*pointer);
    }
    return WTERMSIG(status_of(child)) == SIGABRT;
}

static void reuse(void) {
    char *uses[TAGS + 1];
    int same = 0, caught = 0;
    for (int i = 0; i <= TAGS; i++) {
        uses[i] = allocate(SIZE);
        same += slot_of(uses[i]) == slot_of(uses[0]);
        for (int earlier = 0; earlier <= i; earlier++)
            caught += is_caught(uses[earlier] + SIZE - 1);
        release(uses[i]);
    }
    printf("%d uses, %d caught\n", same, caught);
}

UNCHECKED static int peek(const volatile char *pointer) {
    return *pointer;
}

static void unchecked(void) {
    char *old = allocate(SIZE);
    release(old);
    memset(allocate(SIZE), 7, SIZE);
    printf("%d\n", peek(old));
}

static void stale_free(void) {
    char *old = allocate(SIZE);
    release(old);
    char *successor = strcpy(allocate(SIZE), "intact");
    release(old);
    release((void *)slot_of(successor));
    printf("%s %d\n", successor, slot_of(allocate(SIZE)) == slot_of(successor));
}

NOINLINE static int comes_back(uintptr_t inverted) {
    static void *objects[500];
    int met = 0;
    for (int round = 0; round <= TAGS; round++) {
        for (size_t i = 0; i < COUNT_OF(objects); i++)
            met |= ~(uintptr_t)(objects[i] = allocate(SIZE)) == inverted;
        for (size_t i = 0; i < COUNT_OF(objects); i++)
            release(objects[i]);
    }
    memset(objects, 0, sizeof objects);
    return met;
}

// Neither the pointer nor its holder has its slot's first tag.
NOINLINE static uintptr_t leave_dangling(void *volatile *holder) {
    release(allocate(SIZE));
    release(*holder = allocate(SIZE));
    return ~(uintptr_t)*holder;
}

NOINLINE static int ever_comes_back(uintptr_t inverted, int sweeps) {
    int met = 0;
    for (int i = 0; i < sweeps && !met; i++) {
        minesweeper_sweep();
        malloc_trim(0);
        met = comes_back(inverted);
    }
    return met;
}

static void pin(void) {
    release(allocate(8));
    void *volatile *holder = allocate(8);
    uintptr_t inverted = leave_dangling(holder);
    int while_held = ever_comes_back(inverted, 4);
    *holder = NULL;
    printf("%d %d\n", while_held, ever_comes_back(inverted, 40));
}

static void sweeps(void) {
    static void *table[2000];
    for (size_t i = 0; i < 2000000; i++) {
        release(table[i * 7919 % COUNT_OF(table)]);
        table[i * 7919 % COUNT_OF(table)] = allocate(16 + i * 31 % 400);
    }
    uint64_t count = 0;
    minesweeper_stat("sweeps", &count);
    printf("%d\n", (int)count);
}

static long shared_kib(void) {
    char text[4096] = "";
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    size_t size = fread(text, 1, sizeof text - 1, file);
    (void)fclose(file);
    return size ? strtol(strchr(strstr(text, "Pss_Shmem:"), ' '), NULL, 10) : -1;
}

static void memory(void) {
    static char *objects[16384];
    for (int use = 0; use < 4; use++) {
        for (size_t i = 0; i < COUNT_OF(objects); i++)
            objects[i] = memset(allocate(1000), 1, 1000);
        for (size_t i = 0; i < COUNT_OF(objects); i++)
            release(objects[i]);
    }
    memset(objects, 0, sizeof objects);
    long peak = shared_kib();
    minesweeper_sweep();
    malloc_trim(0);
    printf("%ld %ld\n", peak >> 10, shared_kib() >> 10);
}

// Prints 0 if the memory has not gone back within a minute.
static void idle(void) {
    static char *objects[40000];
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        objects[i] = memset(allocate(1000), 1, 1000);
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        release(objects[i]);
    int patience = 600;
    while (shared_kib() > 4096 && --patience)
        usleep(100000);
    printf("%d\n", patience > 0);
}

int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size);

static void lookup(void) {
    void *object = allocate(SIZE);
    unsigned arena;
    printf("%d\n",
           mallctl("arenas.lookup", &arena, &(size_t){sizeof arena}, &object, sizeof object));
}

static void pages(void) {
    char *page = memset(aligned_alloc(4096, 4096), 1, 4096);
    madvise(page, 4096, MADV_DONTNEED);
    printf("%d\n", page[0]);
}

static volatile int *numbers[TAGS];
static int go[2];

// The parent has changed its numbers by the time that the child looks.
static int check_and_change(void *unused) {
    (void)unused;
    char byte;
    int wrong = read(go[0], &byte, 1) != 1;
    for (int i = 0; i < TAGS; i++) {
        wrong |= *numbers[i] != 1;
        *numbers[i] = 3;
        release((void *)numbers[i]);
    }
    return wrong;
}

static long start_child(int kind) {
    static char stack[1 << 17];
    if (kind == 3)
        return clone(check_and_change, stack + sizeof stack, SIGCHLD, NULL);
    long child = kind == 0 ? fork() : kind == 1 ? _Fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(check_and_change(NULL));
    return child;
}

static void forks(void) {
    for (int i = 0; i < TAGS; i++) {
        for (int use = 0; use < i; use++)
            release(allocate(SIZE));
        numbers[i] = allocate(SIZE);
    }
    int wrong = pipe(go);
    for (int kind = 0; kind < 4; kind++) {
        for (int i = 0; i < TAGS; i++)
            *numbers[i] = 1;
        long child = start_child(kind);
        for (int i = 0; i < TAGS; i++)
            *numbers[i] = 2;
        wrong |= (write(go[1], "", 1) != 1 || status_of(child) != 0) << kind;
        for (int i = 0; i < TAGS; i++)
            wrong |= (*numbers[i] != 2) << kind;
    }
    printf("%d\n", wrong);
}

static atomic_long in_global, *in_heap, faults;
static atomic_bool is_over;
static FILE *stream;

static void *count(void *unused) {
    while (!is_over) {
        faults += ++*in_heap != ++in_global;
        release(allocate(SIZE));
        faults += fprintf(stream, "%ld", in_global) < 0;
    }
    return unused;
}

static void *wait_for_go(void *unused) {
    faults += poll(&(struct pollfd){go[0], POLLIN, 0}, 1, -1) != 1;
    return unused;
}

static void fork_with_threads(void) {
    in_heap = calloc(1, sizeof *in_heap);
    stream = fopen("/dev/null", "w");
    faults = pipe(go);
    pthread_t counter, waiter;
    pthread_create(&counter, NULL, count, NULL);
    pthread_create(&waiter, NULL, wait_for_go, NULL);
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit((unsigned long)(*in_heap - in_global) > 1 || fclose(stream) != 0);
        faults += status_of(child) != 0;
    }
    is_over = 1;
    faults += write(go[1], "", 1) != 1;
    pthread_join(counter, NULL);
    pthread_join(waiter, NULL);
    printf("%ld\n", faults + fclose(stream));
}
// NOLINTEND(clang-analyzer-unix.Malloc)

int main(int argc, char **argv) {
#define CASE(name)                                                                                 \
    if (argc > 1 && strcmp(argv[1], #name) == 0)                                                   \
    name()
    CASE(reuse);
    CASE(unchecked);
    CASE(stale_free);
    CASE(pin);
    CASE(sweeps);
    CASE(memory);
    CASE(idle);
    CASE(lookup);
    CASE(pages);
    CASE(forks);
    CASE(fork_with_threads);
}
