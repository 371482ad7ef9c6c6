/* Writes to the page map. It is private to this layer: the rest changes states through state.h. */
#pragma once

#include "lib/heap/heap.h"

static inline _Atomic page_entry *page_map_place(size_t page) {
    return (_Atomic page_entry *)&heap.pages[page];
}

/* Release, so that the record behind a new entry is there. */
static inline void page_map_set(size_t page, page_entry entry) {
    atomic_store_explicit(page_map_place(page), entry, memory_order_release);
}
