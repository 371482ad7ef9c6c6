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

/* Not written needlessly, since threads share these and a forked child would copy the page. */
static inline void page_map_set_part(size_t part, size_t value) {
    if (heap_part(part) != value)
        atomic_store_explicit((atomic_uint *)&heap.parts[part], (unsigned)value,
                              memory_order_release);
}

/* Call before setting entries of a slab or block in this page's part. */
static inline void page_map_open(size_t page) {
    page_map_set_part(page / HEAP_PART_PAGES, PART_MAY_HAVE_ENTRIES);
}
