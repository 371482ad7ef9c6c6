/* Hands the candidates that are left after the marking back to jemalloc. For the leader, who holds
 * the recycling lock. */
#pragma once

#include "lib/pace/ledger.h"

/* Returns what it has released. With `give_back_pins`, objects that stay pinned lose their pages.
 */
struct load recycler_release(bool give_back_pins);
