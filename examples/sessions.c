/* A use-after-free that crashes, for docs/reports.md: a session is closed, but its timer stays. */
#include <stdio.h>
#include <stdlib.h>

struct session {
    int id;
    void (*on_timeout)(struct session *session);
};

struct session *timer_owner;

void say_goodbye(struct session *session) {
    printf("session %d timed out\n", session->id);
}

struct session *open_session(int id) {
    struct session *session = malloc(sizeof *session);
    if (!session)
        exit(EXIT_FAILURE);
    *session = (struct session){id, say_goodbye};
    timer_owner = session;
    return session;
}

void close_session(struct session *session) {
    free(session); /* the bug: timer_owner still points to it */
}

void run_timers(void) {
    timer_owner->on_timeout(timer_owner); /* NOLINT(clang-analyzer-unix.Malloc): the bug on show */
}

int main(void) {
    close_session(open_session(1));
    run_timers();
    return 0;
}
