/* What becomes of the candidates after the scan. For the leader. */
#pragma once

#include <stddef.h>

/* Hands those that are left back to jemalloc, and returns their size in bytes. */
size_t recycler_release(void);

/* When none can be released: gives back the pages that hold nothing else. */
void recycler_give_back_pages(void);

/* Of those, only the pages that sealed blocks have kept in the hope of being reused soon. */
void recycler_give_back_sealed(void);
