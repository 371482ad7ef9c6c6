#include "lib/base/report.h"

#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/stats.h"
#include "sweeper/tracking.h"

#include <errno.h>

enum { WARN_FAILED_SWEEP = 1, WARN_TRACKING = 2 };
static atomic_uint raised, written;

void report_briefly(const char *kind, const char *message) {
    char buffer[1024];
    struct text report = text_start(buffer, sizeof buffer);
    log_open(&report, kind, message);
    log_close(&report);
}

void report_line(const char *format, ...) {
    char buffer[384];
    struct text message = text_start(buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&message, format, arguments);
    va_end(arguments);
    report_briefly("message", buffer);
}

/* A worker cannot ask libc. */
static void add_error(struct text *text, int error) {
#define NAME(error) [error] = #error
    static const char *const names[] = {NAME(EPERM),  NAME(ENOENT), NAME(ESRCH),  NAME(EIO),
                                        NAME(EBADF),  NAME(EAGAIN), NAME(ENOMEM), NAME(EACCES),
                                        NAME(EFAULT), NAME(EINVAL), NAME(ENFILE), NAME(EMFILE),
                                        NAME(ENOSYS), NAME(ENODATA)};
    if ((size_t)error < COUNT_OF(names) && names[error])
        text_add(text, " (%s)", names[error]);
    else if (error)
        text_add(text, " (error %d)", error);
}

void report_failed_sweep(struct failure failure) {
    char buffer[96];
    struct text cause = text_start(buffer, sizeof buffer);
    text_add(&cause, "%s", failure.what);
    add_error(&cause, failure.error);
    stats_note(FACT_held_back, buffer);
    stats_note(FACT_last_failure, buffer);
    atomic_fetch_or(&raised, WARN_FAILED_SWEEP);
}

void report_tracking_unavailable(void) {
    atomic_fetch_or(&raised, WARN_TRACKING);
}

void report_pending(void) {
    unsigned due = atomic_load(&raised);
    if (due == atomic_load(&written))
        return;
    due &= ~atomic_fetch_or(&written, due);
    if (due & WARN_TRACKING)
        report_line("tracking=%s does not work here; using rescan",
                    tracking_names[options.tracking]);
    if (due & WARN_FAILED_SWEEP)
        report_line("sweep failed: %s; freed memory stays in quarantine until one succeeds",
                    stats_fact(FACT_last_failure));
}

void report_forget(void) {
    atomic_store(&raised, 0);
    atomic_store(&written, 0);
    log_start();
}
