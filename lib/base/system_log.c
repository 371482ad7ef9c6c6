#include "lib/base/system_log.h"

#include "lib/base/span.h"
#include "lib/base/stats.h"
#include "platform/file.h"
#include "platform/sys.h"

#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <syslog.h>

/* A daemon that has stopped must not stop the program. Once one has, nothing waits until it works
 * again. */
static atomic_bool is_stuck;

static long connect_as(int type) {
    static const struct sockaddr_un address = {AF_UNIX, _PATH_LOG};
    static const struct timeval patience = {.tv_sec = 1};
    long daemon =
        SYS(socket, AF_UNIX, type | SOCK_CLOEXEC | (atomic_load(&is_stuck) ? SOCK_NONBLOCK : 0));
    if (daemon < 0)
        return daemon;
    long result = SYS(setsockopt, daemon, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    result = result < 0 ? result : SYS(connect, daemon, &address, sizeof address);
    if (result < 0)
        file_close(daemon);
    return result < 0 ? result : daemon;
}

/* The daemon adds the time. */
static void add_heading(struct text *heading, bool is_bug) {
    text_add(heading, "<%d>", LOG_USER | (is_bug ? LOG_ERR : LOG_WARNING));
    for (const char *at = stats_fact(FACT_program); *at && heading->length < 40; at++) {
        bool is_plain = *at > ' ' && *at < 0x7f && *at != ':' && *at != '[' && *at != ']';
        text_add(heading, "%.*s", 1, is_plain ? at : "_");
    }
    text_add(heading, "[%d]: ", (int)SYS(getpid));
}

long system_log_send(const struct text *report, bool is_bug) {
    char buffer[64];
    struct text heading = text_start(buffer, sizeof buffer);
    add_heading(&heading, is_bug);
    long daemon = connect_as(SOCK_DGRAM);
    bool is_stream = daemon == -EPROTOTYPE; /* then a NUL ends each message */
    daemon = is_stream ? connect_as(SOCK_STREAM) : daemon;
    long result = daemon;
    struct span rest = {report->data, report->data + report->length};
    while (result >= 0 && span_length(rest)) {
        struct span line = span_cut(&rest, "\n");
        struct iovec parts[] = {
            {buffer, heading.length}, {(char *)line.start, span_length(line)}, {"", is_stream}};
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
        for (int tries = 0; tries < 10; tries++)
            if ((result = SYS(sendmsg, daemon, &message, MSG_NOSIGNAL)) != -EINTR)
                break;
    }
    file_close(daemon);
    atomic_store(&is_stuck, result == -EAGAIN);
    return result < 0 ? result : 0;
}
