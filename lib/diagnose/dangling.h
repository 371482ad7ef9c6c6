/* dangling=1: finds the freed objects that stay pinned, and the words that pin them.
 *
 * Workers collect sightings while they scan. One of the program's threads then turns them into
 * reports, and until it has, sweeps collect no more. */
#pragma once

/* For start-up, after history_start. */
void dangling_start(void);

/* For the constructor. */
void dangling_load(void);

/* For the thread that exits, whose frames will never run again. */
void dangling_note_exit(void);
