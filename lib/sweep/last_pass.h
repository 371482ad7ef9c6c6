/* In a process with one thread, a sweep's last pass runs on that thread, inside malloc or free.
 * Nothing moves meanwhile and its registers are on its stack, so the sweep is exact without a
 * signal. The leader asks for that, and the thread takes its place when it next comes by. */
#pragma once

#include "platform/sys.h"
#include "sweeper/sweep.h"

/* A pass is tried if it is expected to take no longer than the first, and fails after the second.
 */
#define LAST_PASS_FITS (7 * MILLISECOND)
#define LAST_PASS_LIMIT (9 * MILLISECOND)

/* For the leader: the longest pass that fits, by the time that it would take in the background.
 * That is more than LAST_PASS_FITS if the leader has a CPU to help on. */
uint64_t last_pass_capacity(void);

enum last_pass_answer {
    LAST_PASS_MADE,     /* though it may have raised a failure */
    LAST_PASS_DECLINED, /* there is a second thread by now, or a vfork child waits */
    LAST_PASS_MISSED,   /* the program has gone quiet */
};

/* For a leader with a thread of its own. */
enum last_pass_answer last_pass_request(enum pass_kind kind, struct pass_result *result);

/* For the program's threads and signal handlers: makes the pass, if one is wanted. */
bool last_pass_is_wanted(void);
void last_pass_attend(void);

/* For the child of a vfork that waits for the sweep, while its parent waits for it. */
void last_pass_decline(void);

/* For the child of a fork. */
void last_pass_forget(void);
