#include "lib/wrap/epoll.h"

#include "lib/entry/export.h"
#include "lib/wrap/next.h"
#include "sweeper/epoll.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

void wrap_epoll_conclude(long number, const long arguments[6], long result) {
    if (number == SYS_epoll_ctl && result == 0 && (int)arguments[1] != EPOLL_CTL_DEL)
        epoll_note(((const struct epoll_event *)arguments[3])->data.u64);
}

EXPORT int epoll_ctl(int poller, int operation, int file, struct epoll_event *event) {
    int result = NEXT(epoll_ctl)(poller, operation, file, event);
    wrap_epoll_conclude(SYS_epoll_ctl, (const long[6]){poller, operation, file, (long)event},
                        result);
    return result;
}
