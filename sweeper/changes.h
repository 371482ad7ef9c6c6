/* What the wrappers of libc's calls tell sweeps about the mappings. Usable anywhere, signal
 * handlers included. */
#pragma once

#include "platform/range.h"

/* Something has changed that a plan depends on. The second function counts these calls. */
void changes_note_mappings(void);
uint64_t changes_count(void);

/* The same for pages that have moved to another address. */
void changes_note_move(void);
uint64_t changes_move_count(void);

/* A shared mapping has been made, or a listing has shown it. */
void changes_note_shared(struct range pages, bool writable);

/* Before the range, whatever is mapped there, is made writable. */
void changes_note_writable(struct range pages);

/* Before the range's pages leave the page tables, which were the evidence of what the process has
 * written to shared memory; and after the range has been unmapped. */
void changes_note_discarding(struct range pages);

/* After the call. The number is what the second function returned before it. */
void changes_note_unmapped(struct range pages, uint64_t shared_count_before);
uint64_t changes_shared_count(void);

/* Whether there may have been a shared mapping there; and a writable one. */
bool changes_was_shared(struct range pages);
bool changes_was_writable(struct range pages);

/* Whether that evidence has been lost since this was last asked. */
bool changes_take_lost_evidence(void);

/* What the program has advised for any of its memory. Each stays true. */
enum changes_advice { ADVISED_MERGING, ADVISED_HUGE_PAGES, ADVICE_COUNT };
void changes_note_advice(enum changes_advice advice);
bool changes_has_advice(enum changes_advice advice);
