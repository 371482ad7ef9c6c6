/* Write-protects the process for a new epoch. For the leader, between sweeps. */
#pragma once

#include "sweeper/plan.h"

/* See sweep_protect. It replaces the plan's listing and chunks. */
bool protection_renew(struct plan *plan, bool (*is_busy)(const struct chunk *chunk));

/* After that, and before the next sweep: returns false, and stops the tracking, if something may
 * write without a fault. It looks at every descriptor, so the epoch should begin first. */
bool protection_confirm(void);
