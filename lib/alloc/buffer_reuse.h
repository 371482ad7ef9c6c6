/* Guesses whether a freed large block should keep its pages for the next one. Faulting a page in
 * costs thirty times as much as zeroing it, which matters to a program that replaces its buffers in
 * a loop. For the program's threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void buffer_reuse_note_allocated(size_t size);

/* Call once for each freed block. */
bool buffer_reuse_is_expected(size_t size);

bool buffer_reuse_size_recurs(size_t size);

/* A block that was expected to be reused had hardly been written to, so zeroing it was in vain. */
void buffer_reuse_note_sparse(void);
