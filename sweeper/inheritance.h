/* In a forked child, a private page that another process still maps has not been written since the
 * fork. That needs no set-up, and so works in any container. For the leader. */
#pragma once

#include "platform/pagemap.h"

/* For start-up. */
void inheritance_create(void);

/* For the child of a fork, on its one thread. */
void inheritance_begin(void);

/* Whether the process is such a child. */
bool inheritance_exists(void);

/* Why that evidence cannot be used, or NULL. It is tested once. */
const char *inheritance_find_obstacle(const struct pagemap *pagemap);

/* Whether the process has forked again since this was last asked, by whatever means. Pages that it
 * had written then look inherited too. */
bool inheritance_take_second_fork(void);

/* As pagemap_find does for PAGEMAP_EXCLUSIVE. A sparse range is asked about in two steps. */
long inheritance_find_written(const struct pagemap *pagemap, struct range range, bool is_sparse,
                              range_fn *visit, void *context);
