/* The kernel never restarts these calls after a signal handler, so strict mode's stop signal would
 * end them early. In that mode each becomes its variant that takes a signal mask, and is repeated
 * if nothing but a stop interrupted it. All signals are blocked between the attempts, so none of
 * the program's can slip by unnoticed. */
#include "lib/entry/export.h"
#include "lib/wrap/next.h"
#include "lib/base/options.h"
#include "platform/sandbox.h"
#include "platform/sys.h"
#include "sweeper/world.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

struct wait {
    uint64_t deadline; /* or FOREVER */
    uint64_t mask;     /* the caller's */
    sigset_t signals;  /* the same, for libc */
    struct timespec left;
    int saved_errno;
};

/* FOREVER for no timeout or a huge one; 0 for a bad one, which libc is then left to refuse. */
static uint64_t nanoseconds(const struct timespec *time) {
    if (!time || time->tv_sec > INT32_MAX)
        return FOREVER;
    bool valid = time->tv_sec >= 0 && (uint64_t)time->tv_nsec < SECOND;
    return valid ? (uint64_t)time->tv_sec * SECOND + (uint64_t)time->tv_nsec : 0;
}

static uint64_t from_milliseconds(int time) {
    return time < 0 ? FOREVER : (uint64_t)time * MILLISECOND;
}

/* Returns false if the plain call should be made instead of system call `number`. */
static bool wait_begin(struct wait *wait, long number, uint64_t timeout) {
    if (options.mode != MODE_STRICT || timeout == 0 || !sandbox_permits(number, (const long[6]){0}))
        return false;
    uint64_t now = sys_now();
    if (!now || !sys_block_signals(&wait->mask))
        return false;
    sigemptyset(&wait->signals);
    memcpy(&wait->signals, &wait->mask, sizeof wait->mask);
    wait->deadline = timeout == FOREVER ? FOREVER : now + timeout;
    world_interrupted_wait(); /* forgets an earlier one */
    wait->saved_errno = errno;
    return true;
}

static const struct timespec *time_left(struct wait *wait) {
    uint64_t left = excess(wait->deadline, sys_now());
    wait->left = (struct timespec){(time_t)(left / SECOND), (long)(left % SECOND)};
    return wait->deadline == FOREVER ? NULL : &wait->left;
}

static int milliseconds_left(struct wait *wait) {
    if (wait->deadline == FOREVER)
        return -1;
    return (int)((excess(wait->deadline, sys_now()) + MILLISECOND - 1) / MILLISECOND);
}

static bool wait_again(struct wait *wait, int result) {
    bool again = world_interrupted_wait() && result < 0 && errno == EINTR;
    if (again)
        errno = wait->saved_errno;
    else
        sys_restore_signals(wait->mask);
    return again;
}

/* Evaluates `attempt`, which may use `wait`, until it is over, and returns its result. */
#define RETURN_IF_RESUMABLE(number, timeout, attempt)                                              \
    struct wait wait;                                                                              \
    if (wait_begin(&wait, SYS_##number, timeout)) {                                                \
        int result;                                                                                \
        while (wait_again(&wait, result = (attempt)))                                              \
            continue;                                                                              \
        return result;                                                                             \
    }

EXPORT int pause(void) {
    RETURN_IF_RESUMABLE(rt_sigsuspend, FOREVER, NEXT(sigsuspend)(&wait.signals))
    return NEXT(pause)();
}

EXPORT int sigsuspend(const sigset_t *mask) {
    RETURN_IF_RESUMABLE(rt_sigsuspend, FOREVER, NEXT(sigsuspend)(mask))
    return NEXT(sigsuspend)(mask);
}

EXPORT int poll(struct pollfd *files, nfds_t count, int timeout) {
    RETURN_IF_RESUMABLE(ppoll, from_milliseconds(timeout),
                        ppoll(files, count, time_left(&wait), &wait.signals))
    return NEXT(poll)(files, count, timeout);
}

_Noreturn void __chk_fail(void);

/* What a fortified program calls instead. */
EXPORT int __poll_chk(struct pollfd *files, nfds_t count, int timeout, size_t room) {
    if (count > room / sizeof *files)
        __chk_fail();
    return poll(files, count, timeout);
}

EXPORT int epoll_wait(int poller, struct epoll_event *events, int count, int timeout) {
    RETURN_IF_RESUMABLE(epoll_pwait, from_milliseconds(timeout),
                        epoll_pwait(poller, events, count, milliseconds_left(&wait), &wait.signals))
    return NEXT(epoll_wait)(poller, events, count, timeout);
}

static int select_once(struct wait *wait, int count, fd_set *sets[3], struct timeval *timeout) {
    int result = pselect(count, sets[0], sets[1], sets[2], time_left(wait), &wait->signals);
    if (timeout && time_left(wait))
        *timeout = (struct timeval){wait->left.tv_sec, wait->left.tv_nsec / 1000};
    return result;
}

EXPORT int select(int count, fd_set *reads, fd_set *writes, fd_set *errors,
                  struct timeval *timeout) {
    struct timespec time = {0};
    if (timeout && timeout->tv_usec >= 0 && timeout->tv_usec < 1000000)
        time = (struct timespec){timeout->tv_sec, timeout->tv_usec * 1000};
    RETURN_IF_RESUMABLE(pselect6, nanoseconds(timeout ? &time : NULL),
                        select_once(&wait, count, (fd_set *[]){reads, writes, errors}, timeout))
    return NEXT(select)(count, reads, writes, errors, timeout);
}

static int sleep_once(struct wait *wait, struct timespec time, struct timespec *left) {
    int result = ppoll(NULL, 0, time_left(wait), &wait->signals);
    if (result < 0 && left)
        *left = time_left(wait) ? wait->left : time;
    return result;
}

static int sleep_for(const struct timespec *time, struct timespec *left) {
    RETURN_IF_RESUMABLE(ppoll, options.mode == MODE_STRICT && time ? nanoseconds(time) : 0,
                        sleep_once(&wait, *time, left))
    return NEXT(nanosleep)(time, left);
}

EXPORT int nanosleep(const struct timespec *time, struct timespec *left) {
    return sleep_for(time, left);
}

EXPORT int usleep(useconds_t time) {
    if (options.mode != MODE_STRICT)
        return NEXT(usleep)(time);
    return sleep_for(&(struct timespec){time / 1000000, (long)(time % 1000000) * 1000}, NULL);
}

EXPORT unsigned sleep(unsigned seconds) {
    if (options.mode != MODE_STRICT)
        return NEXT(sleep)(seconds);
    struct timespec time = {seconds, 0};
    return sleep_for(&time, &time) < 0 ? (unsigned)time.tv_sec : 0;
}
