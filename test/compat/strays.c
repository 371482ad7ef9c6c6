// What programs do to threads that they did not start, or in spite of them. Needs helpers=2.
#include "compat.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

static void try_to_kill(const char *folder) {
    pid_t id = (pid_t)strtol(strrchr(folder, '/') + 1, NULL, 10);
    CHECK(kill(id, SIGKILL) == -1 && errno == ESRCH);
    CHECK(sigqueue(id, SIGKILL, (union sigval){0}) == -1 && errno == ESRCH);
    CHECK(tgkill(getpid(), id, SIGKILL) == -1 && errno == ESRCH);
    CHECK(syscall(SYS_kill, id, SIGKILL) == -1 && errno == ESRCH);
    CHECK(syscall(SYS_tkill, id, SIGKILL) == -1 && errno == ESRCH);
    CHECK(syscall(SYS_tgkill, getpid(), id, SIGKILL) == -1 && errno == ESRCH);
}

// As udevd does with whatever else its cgroup lists.
TEST_CASE(killed_by_id) {
    CHECK_EVENTUALLY((sweep_now(), visit_workers(try_to_kill) > 0));
    CHECK(kill(getpid(), 0) == 0 && tgkill(getpid(), gettid(), 0) == 0);
}

// The kernel refuses a new thread while exec ends the others, so the leader's helpers fail to
// start.
TEST_CASE(exec_while_workers_start) {
    for (int round = 0; round < 300; round++) {
        pid_t child = fork();
        if (child) {
            join_child(child);
            continue;
        }
        for (int i = 0; i < 44 + round % 8; i++) {
            void *volatile object = malloc(50000);
            free(object);
        }
        usleep((unsigned)round % 100);
        execle("/bin/true", "true", NULL, (char *[]){NULL});
        CHECK(!"exec failed");
    }
}
