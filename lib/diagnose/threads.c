#include "lib/diagnose/threads.h"

#include "lib/diagnose/names.h"
#include "platform/file.h"
#include "platform/maps.h"
#include "platform/sys.h"
#include "platform/tasks.h"
#include "platform/text.h"

#include <string.h>

#define MAX_THREADS 1024

/* How far from the thread pointer a thread's own data is looked for. */
#define DATA_REACH (64 * KIB)

extern long *__libc_stack_end;

/* A thread that gets the stack of one that has exited takes over its entry. */
static struct entry {
    _Alignas(64) _Atomic uintptr_t thread_pointer;
    _Atomic uintptr_t last_depth; /* relaxed: it is only a guess by the time it is read */
    atomic_int id;
    /* What the survey found. */
    struct range stack;
    uintptr_t in_use_from;
    bool is_main;
} * entries;

static struct region memory;
static struct list mappings;
static atomic_size_t count;
static uintptr_t main_pointer;
static struct range variables; /* from the thread pointer, so the start may wrap around */
static _Thread_local struct entry *own_entry;

void threads_start(void) {
    list_create(&mappings, GIB);
    region_create(&memory, MAX_THREADS * sizeof *entries);
    entries = region_grow(&memory, memory.capacity) ? (struct entry *)memory.base : NULL;
    main_pointer = (uintptr_t)__builtin_thread_pointer();
}

void threads_find_variables(void) {
    struct range own = names_thread_local_extent();
    uintptr_t pointer = (uintptr_t)__builtin_thread_pointer();
    variables = (struct range){own.start - pointer, own.end - pointer};
}

static size_t entry_count(void) {
    return min_size(atomic_load(&count), MAX_THREADS);
}

static struct entry *enter(void) {
    static struct entry overflow;
    uintptr_t pointer = (uintptr_t)__builtin_thread_pointer();
    size_t index = 0;
    while (index < entry_count() && atomic_load(&entries[index].thread_pointer) != pointer)
        index++;
    if (index == entry_count())
        index = atomic_fetch_add(&count, 1);
    struct entry *entry = index < MAX_THREADS ? &entries[index] : &overflow;
    atomic_store(&entry->id, (int)SYS(gettid));
    atomic_store(&entry->thread_pointer, pointer);
    return entry;
}

void threads_note(void) {
    if (!entries)
        return;
    own_entry = own_entry ? own_entry : enter();
    atomic_store_explicit(&own_entry->last_depth, (uintptr_t)__builtin_frame_address(0),
                          memory_order_relaxed);
}

static struct range mapping_around(uintptr_t address) {
    const struct mapping *all = (const struct mapping *)mappings.region.base;
    for (size_t i = 0; i < mappings.count; i++)
        if (range_holds(all[i].range, address))
            return all[i].range;
    return (struct range){0, 0};
}

/* The line ends with the stack pointer and the program counter, unless the thread is running. */
static long read_stack_pointer(void *result, const char *line) {
    const char *last = strrchr(line, ' ');
    const char *word = last ? memrchr(line, ' ', (size_t)(last - line)) : NULL;
    uint64_t value;
    if (word && text_skip(&word, " 0x") && text_read_number(&word, 16, &value))
        *(uintptr_t *)result = value;
    return 1;
}

/* glibc puts a thread's own data at the top of its stack, except for the main thread. */
static void survey(struct entry *entry) {
    uintptr_t pointer = atomic_load(&entry->thread_pointer);
    entry->is_main = pointer == main_pointer;
    entry->stack = mapping_around(entry->is_main ? (uintptr_t)__libc_stack_end : pointer);
    if (!entry->is_main && entry->stack.end > pointer + DATA_REACH)
        entry->stack.end = pointer;
    int id = atomic_load(&entry->id);
    uintptr_t depth = atomic_load_explicit(&entry->last_depth, memory_order_relaxed);
    char path[TASK_PATH_SIZE];
    /* A thread that sweeps by itself is on a stack of ours. */
    if (id != SYS(gettid))
        file_each_line(tasks_path(path, id, "syscall", -1), read_stack_pointer, &depth);
    long process = SYS(getpid);
    if (SYS(tgkill, process, id, 0) == -ESRCH)
        entry->in_use_from = entry->stack.end;
    else /* on a coroutine's stack, the thread may be using all of its own */
        entry->in_use_from = range_holds(entry->stack, depth) ? depth - 128 : entry->stack.start;
}

void threads_survey(void) {
    if (maps_list(&mappings, false) < 0)
        mappings.count = 0;
    for (size_t i = 0; i < entry_count(); i++)
        survey(&entries[i]);
}

struct thread_place threads_find(uintptr_t address) {
    struct thread_place place = {0};
    for (size_t i = 0; i < entry_count() && (!place.on_stack || place.is_unused); i++) {
        const struct entry *entry = &entries[i];
        uintptr_t pointer = atomic_load(&entry->thread_pointer);
        bool on_stack = range_holds(entry->stack, address);
        if (on_stack || (entry->is_main && address - pointer + DATA_REACH < 2 * DATA_REACH))
            place =
                (struct thread_place){atomic_load(&entry->id),
                                      entry->is_main,
                                      on_stack,
                                      address - pointer - variables.start < range_size(variables),
                                      on_stack && address < entry->in_use_from,
                                      (ptrdiff_t)(address - pointer)};
    }
    return place;
}

void threads_forget(void) {
    own_entry = NULL;
    threads_note();
}
