/* Starts and stops the thread that leads sweeps, and makes the program wait for it when it must.
 * For the program's threads. None of this allocates, takes a glibc lock or changes errno. */
#pragma once

#include "lib/sweep/cycle.h"

/* For start-up. */
void leader_create(void);

/* After counting freed bytes: starts a sweep if one is due, and helps or waits, for a bounded time,
 * if the program has outrun the sweeps. */
void leader_keep_pace(void);

/* Has a leader stand by, which gives memory back once the program goes quiet. */
void leader_watch_for_quiet(void);

/* After allocating, when pacer_watches_growth. */
void leader_note_growth(size_t size);

/* Sweeps all that has been freed so far, and returns whether that sweep succeeded. */
bool leader_sweep(enum reclaim reclaim);

/* Lets a running sweep finish, and keeps our threads out of the process until leader_resume. Waits
 * for at most about `timeout` nanoseconds. Does nothing, and returns false, in the child of a
 * vfork. Signal handlers may call it, and then should set a timeout. */
bool leader_hold(uint64_t timeout);
void leader_resume(bool held);

/* For the child of a fork. */
void leader_forget(void);

/* Does that, and returns true, in a child whose fork skipped the handlers. The calls above start
 * with it. */
bool leader_notice_fork(void);

/* The timeout for a hold that a signal handler may take, since the thread that it interrupted may
 * own a lock that the sweep needs. */
#define HANDLER_PATIENCE (5 * SECOND)
