/* Starts and stops the thread that leads sweeps, and makes the program wait for it when it must.
 * For the program's threads. None of this allocates, takes a glibc lock or changes errno. */
#pragma once

#include "lib/sweep/cycle.h"

/* For start-up. */
void driver_create(void);

/* After counting freed bytes: starts a sweep if one is due, and helps or waits, for a bounded time,
 * if the program has outrun the sweeps. */
void driver_keep_pace(void);

/* Has a leader stand by, which gives memory back once the program goes quiet. */
void driver_watch_for_quiet(void);

/* After allocating, when pacer_watches_growth. */
void driver_note_growth(size_t size);

/* Sweeps all that has been freed so far, and returns whether that sweep succeeded. */
bool driver_sweep(enum thrift thrift);

/* Lets a running sweep finish, and keeps our threads out of the process until driver_resume. Waits
 * for at most about `timeout` nanoseconds. Does nothing, and returns false, in the child of a
 * vfork. Signal handlers may call it, and then should set a timeout. */
bool driver_hold(uint64_t timeout);
void driver_resume(bool held);

/* For the child of a fork. */
void driver_forget(void);

/* Does that, and returns true, in a child whose fork skipped the handlers. The calls above start
 * with it. */
bool driver_notice_fork(void);

/* The timeout for a hold that a signal handler may take, since the thread that it interrupted may
 * own a lock that the sweep needs. */
#define HANDLER_PATIENCE (5 * SECOND)
