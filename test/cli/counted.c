/* For `minesweeper cc --count`. Each case leaves a pointer to a freed object somewhere, and the
 * program prints whether the object's memory was handed out again: first while the pointer is
 * there, and then once it has gone. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CASE(name) APART static void name##_case(void)

/* From counted_plain.c, which is not rebuilt, and counted_library.c, which is. */
void plain_keep(void *pointer), plain_keep_first(void **array), plain_keep_result(void *(*)(void));
void *plain_make(size_t size);
void library_keep(void *pointer);

/* Weak, for the control, which is linked without the library. */
int minesweeper_sweep(void) __attribute__((weak));
int minesweeper_stat(const char *name, uint64_t *value) __attribute__((weak));

static volatile size_t size = 40, one = 1;
static volatile uintptr_t hidden; /* the victim's address, inverted */
static void *volatile sink;

/* Makes the optimiser believe that the memory is read, without passing the pointer to anyone. */
APART static void touch(const void *pointer) {
    sink = (void *)pointer;
    __asm__ volatile("" ::: "memory");
    sink = NULL;
}

APART static void *make(void) {
    void *object = malloc(size);
    hidden = ~(uintptr_t)object;
    return object;
}

APART static void free_victim(void) {
    free((void *)~hidden);
}

APART static void wipe_stack(void) {
    volatile char area[8192];
    for (size_t i = 0; i < sizeof area; i++)
        area[i] = 0;
}

APART static bool is_victim(const void *object) {
    volatile uintptr_t inverted = ~(uintptr_t)object;
    return inverted - hidden + size - 1 < 2 * size - 1;
}

/* What has gone back to jemalloc comes last, so this ends by keeping all that it gets. */
APART static void churn(void) {
    bool is_reused = false;
    for (size_t i = 0; i < 100 + (2 << 20) / size; i++) {
        void *object = malloc(size);
        is_reused |= is_victim(object);
        free(object);
    }
    for (size_t i = 0; i < 10 + (2 << 20) / size; i++)
        is_reused |= is_victim(malloc(size));
    printf("%s ", is_reused ? "reused" : "kept");
    fflush(stdout);
}

#define PROBE() (wipe_stack(), churn())

static void *global;
static _Thread_local void *thread_local_pointer;
static _Atomic(void *) atomic_pointer;
static uintptr_t integer;
static void **box, **other_box;

/* Each step has a frame of its own, so that it leaves nothing in the case's. */
#define STEPS(name, put, remove)                                                                   \
    APART static void name##_put(void) {                                                           \
        put;                                                                                       \
        free_victim();                                                                             \
    }                                                                                              \
    APART static void name##_remove(void) {                                                        \
        remove;                                                                                    \
    }                                                                                              \
    CASE(name) {                                                                                   \
        name##_put();                                                                              \
        PROBE();                                                                                   \
        name##_remove();                                                                           \
    }

APART static void copy_words(void **restrict to, void **restrict from, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] = (char *)from[i] + 1;
}

APART static void swap_bytes(char *first, char *second, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char byte = first[i];
        first[i] = second[i];
        second[i] = byte;
    }
}

static int by_address(const void *first, const void *second) {
    return memcmp(first, second, sizeof(void *));
}

static void on_signal(int number) {
    global = number == SIGUSR1 ? box[0] : NULL;
}

APART static void pipe_through(void *to, const void *from) {
    int ends[2];
    if (pipe(ends) || write(ends[1], from, 8) != 8 || read(ends[0], to, 8) != 8)
        abort();
}

/* A correct call that reports bytes which are in no buffer. */
CASE(discard) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) || send(ends[0], box, 64, 0) != 64 ||
        recv(ends[1], NULL, 0, MSG_TRUNC) != 64)
        abort();
}

APART static void watch(void *pointer) {
    struct epoll_event event = {.data.ptr = pointer};
    if (epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, epoll_create1(0), &event))
        abort();
}

union either {
    void *pointer;
    double real;
    int small;
} * either;
struct __attribute__((packed)) {
    char tag;
    void *pointer;
} * packed;
struct three {
    void *pointers[3];
};

#define NOTHING (void)0
/* clang-format off */
STEPS(global, global = make(), global = NULL)
STEPS(heap, box[3] = make(), box[3] = box)
STEPS(thread_local, thread_local_pointer = make(), thread_local_pointer = NULL)
STEPS(interior, global = (char *)make() + size, global = NULL)
STEPS(integer, integer = (uintptr_t)make() | 1 | 0xfff8ULL << 48, integer = one)
STEPS(two, box[0] = box[1] = make(); touch(box); box[0] = NULL, box[1] = NULL)
STEPS(free, box[60] = make(), free(box))
STEPS(memset, box[9] = make(), memset(box, 0, 100 * one))
STEPS(memcpy, box[9] = make(); memcpy(other_box, box, 99 * one); free(box),
      memcpy(other_box, other_box + 20, 99 * one))
STEPS(memmove, box[0] = make(); memmove(box + 1, box, 80 * one); box[0] = NULL, box[1] = NULL)
STEPS(pieces, box[0] = make(); memcpy(other_box, box, 3 * one);
      memcpy((char *)other_box + 3, (char *)box + 3, 5 * one); free(box), NOTHING)
STEPS(structure, box[1] = make(); touch(box); *(struct three *)other_box = *(struct three *)box;
      free(box), *(struct three *)other_box = (struct three){0})
STEPS(realloc, box[7] = make(); box = realloc(box, 50000), box[7] = NULL)
STEPS(vector, box[5] = make(); copy_words(other_box, box, 32 * one); free(box),
      copy_words(other_box, other_box + 32, 32 * one))
STEPS(union_real, either->pointer = make(), either->real = 0.5 * (double)one)
STEPS(union_small, either->pointer = make(), either->small = (int)one)
STEPS(atomic, atomic_store(&atomic_pointer, make()), atomic_exchange(&atomic_pointer, NULL))
STEPS(compare, atomic_compare_exchange_strong(&atomic_pointer, &(void *){NULL}, make());
      atomic_compare_exchange_strong(&atomic_pointer, &(void *){NULL}, NULL),
      atomic_compare_exchange_strong(&atomic_pointer, &(void *){(void *)~hidden}, NULL))
STEPS(signal, box[0] = make(); raise(SIGUSR1); box[0] = NULL, raise(SIGUSR2))
STEPS(mapping, box = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      box[0] = make(), box[0] = NULL)
STEPS(aligned, if (posix_memalign(box, 16, size)) abort(); hidden = ~(uintptr_t)box[0], free(box))
STEPS(library, library_keep(make()), library_keep(NULL))

/* These are left to the sweeps. */
STEPS(bytes, box[0] = make(); swap_bytes((char *)box, (char *)other_box, 8 * one); free(box), NOTHING)
STEPS(packed, packed->pointer = make(), NOTHING)
STEPS(qsort, box[0] = make(); qsort(box, 4, sizeof *box, by_address); box[0] = NULL, NOTHING)
STEPS(read, box[0] = make(); pipe_through(other_box, box); free(box), NOTHING)
STEPS(overwritten, global = make(); box[0] = other_box; touch(box);
      sscanf((sprintf((char *)other_box, "%zx", ~hidden), (char *)other_box), "%p", box);
      box[0] = NULL, NOTHING)
STEPS(many, box = calloc(1024, 8); box[0] = make(); for (int i = 1; i < 1024; i++) box[i] = box[0],
      NOTHING)
STEPS(passed, plain_keep(make()), NOTHING)
STEPS(passed_inside, box[0] = make(); plain_keep_first(box); box[0] = NULL, NOTHING)
STEPS(passed_in_local, plain_keep_first(&(void *){make()}), NOTHING)
STEPS(passed_in_global, global = make(); plain_keep_first(&global); global = NULL, NOTHING)
STEPS(returned, plain_keep_result(make), NOTHING)
STEPS(foreign, hidden = ~(uintptr_t)plain_make(size), NOTHING)
STEPS(epoll, watch(make()), NOTHING)
/* clang-format on */

/* When optimised, the pointer is only in a register. */
CASE(local) {
    char *object = make();
    free_victim();
    PROBE();
    touch(object);
}

CASE(alloca) {
    void **array = alloca(64 * one);
    array[one] = make();
    touch(array);
    free_victim();
    PROBE();
    touch(array);
}

static jmp_buf landing;

APART static void jump_out(void) {
    local_case();
    longjmp(landing, 1);
}

CASE(longjmp) {
    if (!setjmp(landing))
        jump_out();
}

static pthread_barrier_t barrier;

static void *hold_in_frame(void *unused) {
    void *volatile object = global;
    global = NULL;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return object ? unused : NULL;
}

APART static void put_in_global(void) {
    global = make();
}

APART static void hold_in_thread(const pthread_attr_t *attributes) {
    pthread_t thread;
    put_in_global();
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, attributes, hold_in_frame, NULL);
    pthread_barrier_wait(&barrier);
    free_victim();
    PROBE();
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

CASE(thread) {
    hold_in_thread(NULL);
}

/* The guard page is in memory, and was protected before it became part of a stack. */
CASE(guarded) {
    const size_t length = 1 << 18;
    void *stack = mmap(NULL, length, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    mprotect(stack, (size_t)getpagesize(), PROT_NONE);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, length);
    hold_in_thread(&attributes);
}

static void *probe_elsewhere(void *unused) {
    free(sink = malloc(size));
    free_victim();
    PROBE();
    return unused;
}

CASE(main_thread) {
    pthread_t thread;
    void *volatile object = make();
    pthread_create(&thread, NULL, probe_elsewhere, NULL);
    pthread_join(thread, NULL);
    touch(object);
}

CASE(fork) {
    global_put();
    if (fork()) {
        wait(NULL);
        exit(0);
    }
    PROBE();
    global_remove();
}

static ucontext_t contexts[2];

static void hold_in_coroutine(void) {
    void *volatile object = global;
    global = NULL;
    swapcontext(&contexts[1], &contexts[0]);
    touch(object);
}

CASE(coroutine) {
    put_in_global();
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    makecontext(&contexts[1], hold_in_coroutine, 0);
    swapcontext(&contexts[0], &contexts[1]);
    free_victim();
    PROBE();
}

CASE(twice) {
    global_put();
    free_victim();
    PROBE();
    free_victim();
    global_remove();
}

/* The C library destroys the pointer, unseen. */
CASE(stale) {
    heap_put();
    explicit_bzero(box, 64 * one);
    PROBE();
    wipe_stack();
    minesweeper_sweep();
}

CASE(shrink) {
    void **list = NULL, **node;
    for (size_t i = 0; i < (32 << 20) / size; i++, list = node)
        *(node = malloc(size)) = list;
    for (; list; list = node) {
        node = *list;
        free(list);
    }
    for (uint64_t waits = 0, purged = 0; waits < 6000 && purged <= 10000000; waits++) {
        usleep(10000);
        minesweeper_stat("bytes_purged", &purged);
    }
}

CASE(crash) {
    global_put();
    *(volatile char *)global = 1;
}

/* The first step of `global`, as the end of the program finds it. */
CASE(dangling) {
    global_put();
}

#define ENTRY(name) {#name, name##_case},
/* clang-format off */
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    ENTRY(global) ENTRY(heap) ENTRY(thread_local) ENTRY(interior) ENTRY(integer) ENTRY(two)
    ENTRY(free) ENTRY(memset) ENTRY(memcpy) ENTRY(memmove) ENTRY(pieces) ENTRY(structure)
    ENTRY(realloc) ENTRY(vector) ENTRY(union_real) ENTRY(union_small) ENTRY(atomic) ENTRY(compare)
    ENTRY(signal) ENTRY(mapping) ENTRY(aligned) ENTRY(library) ENTRY(bytes) ENTRY(packed)
    ENTRY(qsort) ENTRY(read) ENTRY(overwritten) ENTRY(many) ENTRY(passed) ENTRY(passed_inside)
    ENTRY(passed_in_local) ENTRY(passed_in_global)
    ENTRY(returned) ENTRY(foreign) ENTRY(epoll) ENTRY(local) ENTRY(alloca)
    ENTRY(longjmp) ENTRY(thread) ENTRY(main_thread) ENTRY(fork) ENTRY(coroutine) ENTRY(twice)
    ENTRY(discard) ENTRY(stale) ENTRY(shrink) ENTRY(crash) ENTRY(dangling) ENTRY(guarded)};
/* clang-format on */

int main(int count, char **words) {
    size = count > 2 ? strtoul(words[2], NULL, 10) : size;
    box = calloc(64, sizeof *box);
    other_box = calloc(64, sizeof *box);
    either = malloc(sizeof *either);
    packed = malloc(sizeof *packed);
    sink = malloc(size); /* a slab's address, which is left on stacks, is its first object's too */
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (count > 1 && !strcmp(words[1], cases[i].name))
            cases[i].run();
    PROBE();
    /* Without a use, the optimiser would drop the stores. */
    return count > 3 && (global || thread_local_pointer || integer);
}
