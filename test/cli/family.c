// A master and its workers, for the tests of `status --all`, `--tree` and `--unit`. It answers each
// line of its input with a process id: its own, or that of the child that it has made.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static int ready[2];

static void make_errors(long count) {
    for (long i = 0; i < count; i++) {
        void *object = malloc(48), *again = opaque(object);
        free(object);
        free(again);
    }
}

static void announce(int pid) {
    CHECK(write(ready[1], &pid, sizeof pid) == sizeof pid);
}

static int await_child(void) {
    int pid;
    CHECK(read(ready[0], &pid, sizeof pid) == sizeof pid);
    return pid;
}

static int idle(void *unused) {
    (void)unused;
    for (;;)
        pause();
    return 0;
}

static void *outlive(void *first) {
    CHECK(pthread_join((pthread_t)first, NULL) == 0);
    announce(getpid());
    idle(NULL);
    return NULL;
}

static void be_child(const char *kind, long errors) {
    char title[16];
    (void)snprintf(title, sizeof title, "a) Z %d\n", getpid());
    prctl(PR_SET_NAME, title);
    make_errors(errors);
    if (!strcmp(kind, "grandchild") && fork() != 0)
        idle(NULL);
    if (!strcmp(kind, "worker"))
        try_sweep();
    if (!strcmp(kind, "headless")) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, outlive, (void *)pthread_self()) == 0);
        pthread_exit(NULL);
    }
    announce(getpid());
    idle(NULL);
}

// Neither these children nor the library know that they have been forked.
static int clone_child(int flags) {
    static _Alignas(16) char stack[64 * 1024];
    return clone(idle, stack + sizeof stack, flags | SIGCHLD, NULL);
}

static void churn(void) {
    for (;;) {
        int child = fork();
        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
    }
}

static int obey(const char *verb, long number) {
    if (!strcmp(verb, "err")) {
        make_errors(number);
    } else if (!strcmp(verb, "sweep")) {
        try_sweep();
    } else if (!strcmp(verb, "free")) {
        static void *volatile kept;
        free(kept = malloc((size_t)number));
    } else if (!strcmp(verb, "end") || !strcmp(verb, "zombie")) {
        CHECK(kill((int)number, SIGKILL) == 0);
        CHECK(waitid(P_PID, (id_t)number, &(siginfo_t){0},
                     WEXITED | (*verb == 'z' ? WNOWAIT : 0)) == 0);
    } else if (!strcmp(verb, "copy") || !strcmp(verb, "share")) {
        return clone_child(*verb == 's' ? CLONE_VM : 0);
    } else if (!strcmp(verb, "churn")) {
        if (fork() == 0)
            churn();
    } else if (!strcmp(verb, "exec")) {
        execl("/proc/self/exe", "again", "serve", NULL);
    } else {
        if (fork() == 0)
            be_child(verb, number);
        return await_child();
    }
    return getpid();
}

TEST_CASE(serve) {
    CHECK(pipe(ready) == 0);
    char line[64];
    for (int answer = getpid();
         dprintf(STDOUT_FILENO, "%d\n", answer) > 0 && fgets(line, sizeof line, stdin);) {
        char *rest = line, *verb = strsep(&rest, " \n");
        answer = obey(verb, strtol(rest, NULL, 10));
    }
}
