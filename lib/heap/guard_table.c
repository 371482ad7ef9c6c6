#include "lib/heap/guard_table.h"

struct region guard_table;

void guard_table_create(void) {
    region_create(&guard_table, HEAP_CAPACITY / PAGE * sizeof(struct guard_record));
}

bool guard_table_enter(size_t page, size_t asked, size_t usable) {
    size_t size = (page + 1) * sizeof(struct guard_record);
    if (size > atomic_load(&guard_table.size)) {
        lock_acquire(&heap_lock);
        bool has_grown = region_grow(&guard_table, size);
        lock_release(&heap_lock);
        if (!has_grown)
            return false;
    }
    struct guard_record *record = (struct guard_record *)guard_table.base + page;
    atomic_store_explicit(&record->asked, asked, memory_order_relaxed);
    atomic_store_explicit(&record->usable, usable, memory_order_relaxed);
    return true;
}
