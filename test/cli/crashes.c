// Programs that crash, with and without freed memory behind it. The tests compile this with several
// compilers and settings, so it needs no library. Usage: crashes CASE [HANDLER]
#include <assert.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-*): every case is a bug

// Callers may assume nothing about these, as if they were in another file.
#define APART __attribute__((noinline, weak))
#define KEEP_FRAME() __asm__ volatile("" : : : "memory")

struct owner {
    long id, visits;
};

struct client {
    long count;
    void (*notify)(struct client *);
    struct owner *owner;
    const char *name;
    struct client *next;
};

struct client *volatile current, *volatile nobody;
void (*volatile no_hook)(void);
volatile long sink;

APART void greet(struct client *client) {
    sink = client->count;
}

APART struct client *new_client(void) {
    static struct owner owner;
    struct client *client = malloc(sizeof *client);
    *client = (struct client){1, greet, &owner, "name", NULL};
    return client;
}

APART void drop(void *object) {
    free(object);
}

APART struct client *freed_client(void) {
    struct client *client = new_client();
    drop(client);
    return client;
}

APART unsigned char *freed_block(void) {
    unsigned char *block = malloc(1 << 20);
    drop(block);
    return block;
}

APART long id_of(const struct owner *owner) {
    return owner->id;
}

APART void notify(struct client *client) {
    client->notify(client);
}

APART void greet_and_notify(struct client *client) {
    sink = getpid();
    client->notify(client);
}

APART size_t name_length(const struct client *client) {
    return strlen(client->name);
}

#define CASE(name) APART void name(void)

// Faults in freed memory.

CASE(large_read) {
    sink = freed_block()[5000];
}

CASE(large_write) {
    freed_block()[5000] = 1;
}

// Faults on what was read from it.

CASE(call_through_global) {
    current = freed_client();
    current->notify(current);
    KEEP_FRAME();
}

CASE(call_through_local) {
    struct client *client = freed_client();
    client->notify(client);
    KEEP_FRAME();
}

CASE(tail_call) {
    notify(freed_client());
    KEEP_FRAME();
}

CASE(late_tail_call) {
    greet_and_notify(freed_client());
    KEEP_FRAME();
}

CASE(read_field) {
    struct client *client = new_client();
    drop(client);
    sink = client->owner->visits;
}

CASE(write_field) {
    struct client *client = freed_client();
    struct owner *owner = client->owner;
    owner->visits = (long)client;
}

CASE(through_a_live_object) {
    struct client *first = new_client();
    first->next = freed_client();
    current = first;
    sink = current->next->owner->id;
}

CASE(after_a_branch) {
    struct client *client = new_client();
    drop(client);
    struct owner *owner = client->owner;
    if (__builtin_expect(sink, 1)) {
        puts("not taken");
        return;
    }
    owner->visits = (long)client;
}

CASE(invalid_address) {
    struct client *client = new_client();
    drop(client);
    sink = *(long *)((size_t)client->owner ^ 0x00ad4ead00000000 << 4);
}

CASE(as_an_argument) {
    struct client *client = new_client();
    drop(client);
    sink = id_of(client->owner);
}

CASE(in_libc) {
    current = freed_client();
    sink = puts(current->name);
}

CASE(in_a_tail_call_to_libc) {
    struct client *client = new_client();
    drop(client);
    sink = (long)name_length(client);
}

CASE(long_after_a_write) {
    struct client *client = freed_client();
    client->count++;
    struct owner *owner = client->owner;
    sink = getpid();
    sink = owner->id;
    current = client;
}

// Plain null pointers, with stale pointers all around.

CASE(null_global) {
    struct client *client = new_client();
    drop(client);
    sink = nobody->count;
    current = client;
}

CASE(null_call) {
    struct client *client = new_client();
    free(current = client);
    no_hook();
    current = client;
}

CASE(null_tail_call) {
    free(current = new_client());
    no_hook();
}

CASE(null_field_of_a_live_object) {
    struct client *stale = freed_client(), *client = new_client();
    sink = client->next->count;
    current = stale;
}

CASE(null_field_after_another_free) {
    struct client *client = new_client();
    drop(new_client());
    sink = client->next->count;
}

CASE(null_argument) {
    struct client *client = new_client();
    drop(client);
    sink = (long)name_length(nobody);
    current = client;
}

CASE(null_read_before_the_free) {
    struct client *client = new_client(), *next = client->next;
    drop(client);
    sink = next->count;
    current = client;
}

APART void drop_and_greet(struct client *client, struct client *next) {
    drop(client);
    greet(next);
}

CASE(null_passed_before_the_free) {
    struct client *client = new_client();
    drop_and_greet(client, client->next);
    current = client;
}

// Circumstances.

static sem_t is_locked;

static int hold_lock(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)library, (void)size, (void)unused;
    sem_post(&is_locked);
    return pause();
}

static void *lock_loader(void *unused) {
    dl_iterate_phdr(hold_lock, NULL);
    return unused;
}

CASE(loader_is_locked) {
    pthread_t thread;
    sem_init(&is_locked, 0, 0);
    pthread_create(&thread, NULL, lock_loader, NULL);
    sem_wait(&is_locked);
    large_read();
}

static pthread_barrier_t all_ready;

static void *crash_with_others(void *block) {
    pthread_barrier_wait(&all_ready);
    sink = *(unsigned char *)block;
    return NULL;
}

static void crash_on_threads(unsigned count) {
    pthread_t thread;
    pthread_barrier_init(&all_ready, NULL, count);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&thread, NULL, crash_with_others, freed_block());
    for (;;)
        pause();
}

CASE(on_a_thread) {
    crash_on_threads(1);
}

CASE(on_many_threads) {
    crash_on_threads(8);
}

CASE(write_and_abort) {
    freed_client()->count = 7;
    abort();
}

CASE(write_and_assert) {
    freed_client()->count = 7;
    stderr = stdout;
    __assert_fail("false", __FILE__, __LINE__, __func__);
}

CASE(write_and_crash) {
    struct client *client = freed_client();
    client->count = 7;
    raise(SIGBUS);
}

// The program's own handlers, by how they end.

static const char *ending;
static sigjmp_buf safety;

static int ends_by(const char *word) {
    return strstr(ending, word) != NULL;
}

static void on_crash(int number) {
    (void)!write(STDOUT_FILENO, "handled\n", 8);
    if (ends_by("jump"))
        siglongjmp(safety, 1);
    if (ends_by("abort"))
        abort();
    if (ends_by("_exit"))
        _exit(3);
    if (ends_by("exit"))
        exit(3);
    if (!ends_by("once"))
        (void)signal(number, SIG_DFL);
    if (ends_by("raise"))
        (void)raise(number);
    if (ends_by("pthread"))
        pthread_kill(pthread_self(), number);
    if (ends_by("kill"))
        kill(getpid(), number);
}

static void install_handler(void) {
    static char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    struct sigaction action = {.sa_handler = on_crash,
                               .sa_flags = (ends_by("once") ? (int)SA_RESETHAND : 0) |
                                           (ends_by("nodefer") ? SA_NODEFER : 0) |
                                           (ends_by("onstack") ? SA_ONSTACK : 0)};
    sigaction(SIGSEGV, &action, NULL);
}

int main(int argc, char **argv) {
    void (*run)(void) = argc > 1 ? (void (*)(void))dlsym(RTLD_DEFAULT, argv[1]) : NULL;
    if (!run)
        return 2;
    ending = argv[2];
    if (ending)
        install_handler();
    if (!sigsetjmp(safety, 1))
        run();
    return 0;
}

// NOLINTEND(clang-analyzer-*)
