#include "lib/heap/object_table.h"

void object_table_create(struct object_table *table, size_t record_size) {
    region_create(&table->small, SLAB_RECORDS_CAPACITY * record_size);
    region_create(&table->large, HEAP_CAPACITY / PAGE * record_size);
    table->record_size = record_size;
}

static struct region *region_for(struct object_table *table, const struct object *object) {
    return object->state ? &table->small : &table->large;
}

/* The states of small objects lie close together, so their places serve as numbers. */
static size_t place_of(const struct object_table *table, const struct object *object) {
    return table->record_size *
           (object->state ? (size_t)((char *)object->state - slabs.records) : object_page(object));
}

void *object_table_find(struct object_table *table, const struct object *object) {
    if (!object->start || !table->record_size)
        return NULL;
    struct region *region = region_for(table, object);
    size_t place = place_of(table, object);
    return place + table->record_size <= atomic_load(&region->size) ? region->base + place : NULL;
}

void *object_table_make(struct object_table *table, const struct object *object) {
    void *record = object_table_find(table, object);
    if (record || !object->start)
        return record;
    lock_acquire(&heap_lock);
    region_grow(region_for(table, object), place_of(table, object) + table->record_size);
    lock_release(&heap_lock);
    return object_table_find(table, object);
}
