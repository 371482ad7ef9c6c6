#include "lib/diagnose/holders.h"

#include "lib/base/options.h"
#include "lib/base/report.h"
#include "lib/diagnose/describe.h"
#include "lib/diagnose/names.h"
#include "platform/file.h"
#include "platform/tasks.h"
#include "sweeper/scan.h"

#define MAX_HOLDERS 6 /* in one report */
#define MAX_TOLD 256  /* in all */

enum kind { HEAP, FREED, GLOBAL, THREAD_LOCAL, STACK, REGISTERS, EPOLL, MAPPING };
static const char *const kind_names[] = {"heap",  "freed",     "global", "thread-local",
                                         "stack", "registers", "epoll",  "mapping"};

/* Words that play one part in the program: the elements of an array, the same field of many
 * objects, or the same variable in many threads. */
struct holder {
    enum kind kind;
    const struct sighting *example;
    struct name name;
    size_t pointers;
};

struct group {
    const struct sighting *example;
    size_t objects, bytes, other_pointers, holder_count;
    struct holder holders[MAX_HOLDERS];
};

static void identify(struct holder *holder, const struct sighting *sighting) {
    *holder = (struct holder){.kind = MAPPING, .example = sighting};
    if (sighting->holder == SCAN_FROM_REGISTERS || sighting->holder == SCAN_FROM_EPOLL)
        holder->kind = sighting->holder == SCAN_FROM_EPOLL ? EPOLL : REGISTERS;
    else if (sighting->container)
        holder->kind = sighting->container_is_freed ? FREED : HEAP;
    else if (sighting->thread.id &&
             names_find_thread_local(sighting->thread.from_thread_pointer, &holder->name))
        holder->kind = THREAD_LOCAL;
    else if (sighting->thread.on_stack)
        holder->kind = STACK;
    else if (names_find(sighting->holder, &holder->name))
        holder->kind = GLOBAL;
}

/* Tells apart the holders of one kind. */
static uintptr_t key_of(const struct holder *holder) {
    if (holder->kind == HEAP || holder->kind == FREED)
        return holder->example->container_allocated;
    if (holder->kind == STACK)
        return holder->example->thread.is_main;
    return holder->name.module_offset - holder->name.symbol_offset;
}

static bool same_key(enum kind kind, uintptr_t a, uintptr_t b) {
    return kind == HEAP || kind == FREED ? depot_same_place((stack_id)a, (stack_id)b) : a == b;
}

/* Looking up a name reads a file, so those that are known are tried first. */
static size_t *counter_for(struct group *group, const struct sighting *sighting) {
    struct holder *known = group->holders, *end = known + group->holder_count, holder;
    for (; known < end; known++)
        if (known->kind == GLOBAL && range_holds(known->name.extent, sighting->holder))
            return &known->pointers;
    if (group->holder_count == MAX_HOLDERS && !sighting->container)
        return &group->other_pointers;
    identify(&holder, sighting);
    for (known = group->holders; known < end; known++)
        if (known->kind == holder.kind && same_key(holder.kind, key_of(known), key_of(&holder)))
            return &known->pointers;
    if (group->holder_count == MAX_HOLDERS)
        return &group->other_pointers;
    group->holders[group->holder_count++] = holder;
    return &end->pointers;
}

static void gather(struct group *group, struct sighting *first, const struct sighting *end) {
    *group = (struct group){.example = first};
    for (struct sighting *sighting = first; sighting < end; sighting++) {
        if (sighting->is_reported || !depot_same_place(sighting->origin.freed, first->origin.freed))
            continue;
        sighting->is_reported = true;
        group->objects += !sighting->previous;
        group->bytes += sighting->previous ? 0 : sighting->usable_size + 1;
        ++*counter_for(group, sighting);
    }
}

static struct {
    stack_id freed;
    enum kind kind;
    uintptr_t key;
} told[MAX_TOLD];
static size_t told_count;

/* Returns whether any of the holders is new for this place, and remembers them. */
static bool is_news(const struct group *group) {
    size_t before = told_count;
    for (size_t i = 0; i < group->holder_count && told_count < MAX_TOLD; i++) {
        const struct holder *holder = &group->holders[i];
        stack_id freed = group->example->origin.freed;
        size_t at = 0;
        while (at < before &&
               !(told[at].kind == holder->kind && depot_same_place(told[at].freed, freed) &&
                 same_key(holder->kind, told[at].key, key_of(holder))))
            at++;
        if (at == before)
            told[told_count++] = (__typeof__(*told)){freed, holder->kind, key_of(holder)};
    }
    return told_count > before;
}

static long copy_line(void *text, const char *line) {
    text_add(text, "%s", line);
    return 1;
}

static void add_thread(struct text *report, struct text *where, struct thread_place thread) {
    char path[TASK_PATH_SIZE], buffer[32];
    struct text name = text_start(buffer, sizeof buffer);
    file_each_line(tasks_path(path, thread.id, "comm", -1), copy_line, &name);
    log_number(report, "thread", (size_t)thread.id);
    log_string(report, "thread_name", buffer);
    text_add(where, "%sthread %d \"%s\"", thread.is_main ? "main " : "", thread.id, buffer);
}

static void add_variable(struct text *report, struct text *where, const struct name *name) {
    log_string(report, "module", name->module);
    log_address(report, "offset", name->module_offset);
    if (name->symbol[0]) {
        log_string(report, "variable", name->symbol);
        log_number(report, "variable_offset", name->symbol_offset);
    }
    text_add(where, "%s", name->symbol[0] ? name->symbol : "without a name");
    if (name->symbol_offset)
        text_add(where, "+%zu", name->symbol_offset);
    text_add(where, " (%s+0x%zx)", name->module, name->module_offset);
}

static void add_container(struct text *report, struct text *where, const struct sighting *example) {
    size_t offset = excess(example->holder, example->container);
    log_address(report, "object", example->container);
    log_number(report, "object_offset", offset);
    text_add(where, "offset %zu in the %s object at 0x%zx, of up to %zu bytes", offset,
             example->container_is_freed ? "freed" : "heap", (size_t)example->container,
             example->container_size);
}

static void add_location(struct text *report, struct text *where, const struct holder *holder) {
    const struct sighting *example = holder->example;
    static const char *const openings[] = {[HEAP] = "",
                                           [FREED] = "",
                                           [GLOBAL] = "the global ",
                                           [THREAD_LOCAL] = "the thread-local ",
                                           [STACK] = "the stack of ",
                                           [REGISTERS] =
                                               "the registers of the thread that started the sweep",
                                           [EPOLL] = "the user data of an epoll registration",
                                           [MAPPING] = "memory outside the heap, from mmap or brk"};
    text_add(where, "%s", openings[holder->kind]);
    if (holder->kind == HEAP || holder->kind == FREED)
        add_container(report, where, example);
    if (holder->kind == GLOBAL || holder->kind == THREAD_LOCAL)
        add_variable(report, where, &holder->name);
    if (holder->kind == THREAD_LOCAL)
        text_add(where, " of ");
    if (holder->kind == THREAD_LOCAL || holder->kind == STACK)
        add_thread(report, where, example->thread);
    if (holder->kind == STACK || holder->kind == MAPPING)
        text_add(where, ", at 0x%zx", (size_t)example->holder);
}

static void write_holder(struct text *report, const struct holder *holder) {
    char buffer[900];
    struct text where = text_start(buffer, sizeof buffer);
    log_enter(report, NULL, "{");
    log_string(report, "kind", kind_names[holder->kind]);
    log_number(report, "pointers", holder->pointers);
    if (holder->kind != REGISTERS && holder->kind != EPOLL)
        log_address(report, "address", holder->example->holder);
    log_address(report, "value", holder->example->object + holder->example->offset);
    add_location(report, &where, holder);
    if (holder->pointers > 1)
        text_add(&where, ", and %zu more like it", holder->pointers - 1);
    log_line(report, 1, "held by %s", buffer);
    describe_stack(report, "allocated", 2, "which was allocated at",
                   depot_stack(holder->example->container_allocated));
    log_leave(report, "}");
}

static void write_group(struct text *report, const struct group *group) {
    static const char caveat[] = "a match may be an integer that only looks like a pointer, or a "
                                 "copy that the program never uses again";
    char buffer[160];
    struct text message = text_start(buffer, sizeof buffer);
    text_add(&message, "dangling pointer: %zu freed object%s (%zu bytes) pinned for %zu sweep%s",
             group->objects, group->objects == 1 ? "" : "s", group->bytes, options.dangling_sweeps,
             options.dangling_sweeps == 1 ? "" : "s");
    *report = text_start(report->data, report->capacity);
    log_open(report, "dangling", buffer);
    log_number(report, "objects", group->objects);
    log_number(report, "bytes", group->bytes);
    log_enter(report, "holders", "[");
    for (size_t i = 0; i < group->holder_count; i++)
        write_holder(report, &group->holders[i]);
    log_leave(report, "]");
    log_number(report, "other_pointers", group->other_pointers);
    if (group->other_pointers)
        log_line(report, 1, "and by %zu more words elsewhere", group->other_pointers);
    describe_origin(report, group->example->origin);
    log_string(report, "note", caveat);
    log_line(report, 1, "note: %s", caveat);
    log_close(report);
}

void holders_report(struct text *report, struct sighting *sightings, size_t count) {
    for (size_t i = 0; i < count && told_count < MAX_TOLD; i++) {
        if (sightings[i].is_reported)
            continue;
        struct group group;
        gather(&group, &sightings[i], sightings + count);
        if (is_news(&group))
            write_group(report, &group);
        if (told_count == MAX_TOLD)
            report_line("that was the last report of dangling pointers; the rest are only counted");
    }
}
