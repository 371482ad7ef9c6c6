// Programs that report bugs in many ways, for the tests of limits, suppressions and exit_code.
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static char *volatile victim;

static inline __attribute__((always_inline)) void drop_again(void) {
    free(victim); // the second free
    opaque(NULL);
}

NOINLINE static void known_bug(void) {
    victim = malloc(32);
    free(victim);
    drop_again();
}

NOINLINE static void other_bug(void) {
    victim = malloc(33);
    free(victim);
    free(victim);
    opaque(NULL);
}

TEST_CASE(two_bugs) {
    for (volatile int i = 0; i < 300; i++)
        known_bug();
    other_bug();
    printf("%d %d\n", (int)counter("double_frees"), (int)counter("reports_suppressed"));
}

TEST_CASE(one_bug) {
    known_bug();
    opaque(NULL);
}

NOINLINE static void raw_free(void) {
    free(victim);
    opaque(NULL);
}

NOINLINE static void counted_free(void) {
    raw_free();
    opaque(NULL);
}

NOINLINE static void pool_free(void) {
    counted_free();
    opaque(NULL);
}

TEST_CASE(through_wrappers) {
    victim = malloc(32);
    for (volatile int i = 0; i < 20; i++)
        pool_free();
    pool_free();
    opaque(NULL);
}

NOINLINE static void write_after(void (*release)(void)) {
    victim = malloc(64);
    release();
    *victim = 1;
}

TEST_CASE(two_writes) {
    for (volatile int i = 0; i < 1000; i++)
        write_after(raw_free);
    write_after(pool_free);
    victim = NULL;
}

TEST_CASE(bad_realloc) {
    known_bug();
    victim = realloc(victim, 100);
}

static void *repeat_bug(void *unused) {
    for (volatile int i = 0; i < 50; i++)
        known_bug();
    return unused;
}

TEST_CASE(in_a_child_too) {
    repeat_bug(NULL);
    if (fork() == 0)
        repeat_bug(NULL);
    else
        CHECK(wait(NULL) > 0);
}

static bool has_last_bug;

__attribute__((destructor)) static void last_bug(void) {
    if (has_last_bug)
        known_bug();
}

static void show_status(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    printf("%d\n", WEXITSTATUS(status));
}

TEST_CASE(end_by) {
    const char *way = test_argument(0);
    has_last_bug = !strcmp(way, "destructor");
    if (!has_last_bug)
        known_bug();
    printf("buffered\n");
    if (!strcmp(way, "exit"))
        exit(3);
    if (!strcmp(way, "_exit"))
        _exit(3);
    if (!strcmp(way, "_Exit"))
        _Exit(3);
    if (!strcmp(way, "quick_exit"))
        quick_exit(3);
    if (!strcmp(way, "exit_group"))
        syscall(SYS_exit_group, 3);
    if (!strcmp(way, "pthread_exit"))
        pthread_exit(NULL);
}

TEST_CASE(children) {
    known_bug();
    CHECK(setvbuf(stdout, NULL, _IONBF, 0) == 0);
    for (int i = 0; i < 3; i++) {
        pid_t child = fork();
        if (child == 0 && i == 2)
            other_bug();
        if (child == 0)
            i ? _exit(4) : exit(3);
        show_status(child);
    }
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0)
        _exit(5);
    show_status(child);
}

TEST_CASE(children_are_undisturbed) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    CHECK(sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
    known_bug();
    CHECK(sigpending(&signals) == 0 && !sigismember(&signals, SIGCHLD));
    CHECK(waitpid(-1, NULL, __WALL | WNOHANG) < 0 && errno == ECHILD);
}

static void *use_and_wait(void *ready) {
    char *volatile local = malloc(40);
    free(local);
    pthread_barrier_wait(ready);
    pause();
    return NULL;
}

// Correct, but it leaves addresses in its frames, and in the C library's variables.
TEST_CASE(correct) {
    static pthread_barrier_t ready;
    pthread_t thread;
    CHECK(pthread_barrier_init(&ready, NULL, 2) == 0);
    CHECK(pthread_create(&thread, NULL, use_and_wait, &ready) == 0);
    pthread_barrier_wait(&ready);
    char *volatile local = strdup("two words"), *volatile other = malloc(50);
    CHECK(strtok(local, " "));
    free(local);
    free(other);
    for (int i = 0; i < 4; i++)
        sweep_now();
    CHECK_CMP(counter("bytes_pinned"), >=, 100);
}

TEST_CASE(correct_until_exit) {
    char *volatile local = malloc(32);
    free(local);
    exit(0);
}

static char *volatile *volatile box;

// The heap's holder is at the lower address, and its object is freed first.
TEST_CASE(two_holders) {
    box = calloc(2, sizeof *box);
    box[0] = victim = malloc(32);
    raw_free();
    box[1] = victim = malloc(32);
    pool_free();
}

static int wait_for_a_report(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, repeat_bug, unused) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    return 1;
}

TEST_CASE(under_the_loaders_lock) {
    if (dlsym(RTLD_DEFAULT, "_dl_find_object"))
        dl_iterate_phdr(wait_for_a_report, NULL);
    else
        repeat_bug(NULL);
}

TEST_CASE(in_a_jail) {
    CHECK(chroot("jail") == 0);
    known_bug();
}

TEST_CASE(in_a_sandbox) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}) ==
          0);
    known_bug();
    opaque(NULL);
}
