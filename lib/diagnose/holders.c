#include "lib/diagnose/holders.h"

#include "lib/base/options.h"
#include "lib/diagnose/describe.h"
#include "lib/diagnose/names.h"
#include "lib/diagnose/places.h"
#include "platform/file.h"
#include "platform/tasks.h"
#include "sweeper/scan.h"

#define MAX_HOLDERS 6 /* in one report */
#define MAX_TOLD 4096

enum kind { HEAP, FREED, GLOBAL, THREAD_LOCAL, STACK, REGISTERS, EPOLL, MAPPING };
static const char *const kind_names[] = {"heap",  "freed",     "global", "thread-local",
                                         "stack", "registers", "epoll",  "mapping"};

/* A pointer in a freed object was written after the free. The kernel hands epoll's data back by
 * itself. Variables are there to be read, while objects have spare room. The rest make no report by
 * themselves: a mapping is most often a pool with free lists, and the C library keeps what it was
 * last given, as strtok does. */
enum rank {
    BY_FREED,
    BY_EPOLL,
    BY_VARIABLE,
    BY_HEAP,
    BY_MAPPING,
    BY_FRAME,
    BY_RUNTIME,
    RANK_COUNT
};

/* Words that play one part in the program: the elements of an array, the same field of many
 * objects, or the same variable in many threads. */
struct holder {
    enum kind kind;
    const struct sighting *example;
    struct name name;
    uint64_t key; /* the same for words of one part */
    size_t pointers;
};

struct group {
    const struct sighting *example;
    size_t objects, bytes, other_pointers, holder_count;
    struct holder holders[MAX_HOLDERS];
};

static bool makes_report(unsigned rank) {
    return rank < (options.dangling_all ? BY_RUNTIME : BY_MAPPING);
}

static enum kind kind_of(const struct sighting *sighting, struct name *name) {
    if (sighting->holder == SCAN_FROM_REGISTERS || sighting->holder == SCAN_FROM_EPOLL)
        return sighting->holder == SCAN_FROM_EPOLL ? EPOLL : REGISTERS;
    if (sighting->container)
        return sighting->container_is_freed ? FREED : HEAP;
    if (sighting->thread.id && (sighting->thread.in_variables || !sighting->thread.on_stack) &&
        names_find_thread_local(sighting->thread.from_thread_pointer, name))
        return THREAD_LOCAL;
    if (sighting->thread.on_stack)
        return STACK;
    return names_find_module(sighting->holder, name) ? GLOBAL : MAPPING;
}

static enum rank rank_of(const struct sighting *sighting) {
    static const enum rank ranks[] = {
        [FREED] = BY_FREED,           [EPOLL] = BY_EPOLL,    [GLOBAL] = BY_VARIABLE,
        [THREAD_LOCAL] = BY_VARIABLE, [HEAP] = BY_HEAP,      [MAPPING] = BY_MAPPING,
        [STACK] = BY_FRAME,           [REGISTERS] = BY_FRAME};
    struct name name;
    enum rank rank = ranks[kind_of(sighting, &name)];
    return rank == BY_VARIABLE && places_is_runtime(name.module) ? BY_RUNTIME : rank;
}

/* Without names, the variables of a module cannot be told from the elements of one array. */
static void identify(struct holder *holder, const struct sighting *sighting) {
    *holder = (struct holder){.example = sighting};
    struct name *name = &holder->name;
    holder->kind = kind_of(sighting, name);
    if (holder->kind == GLOBAL)
        names_find(sighting->holder, name);
    uint64_t key = name->symbol[0] ? name->module_offset - name->symbol_offset : 0;
    if (holder->kind == GLOBAL)
        key += sighting->holder - name->module_offset;
    else if (holder->kind == HEAP || holder->kind == FREED)
        key = places_identify(depot_stack(sighting->container_allocated));
    else if (holder->kind == STACK)
        key = sighting->thread.is_main;
    holder->key = places_mix(places_mix(1, holder->kind), key);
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
        if (known->key == holder.key)
            return &known->pointers;
    if (group->holder_count == MAX_HOLDERS)
        return &group->other_pointers;
    group->holders[group->holder_count++] = holder;
    return &end->pointers;
}

/* The example has the best rank of its place. */
static void gather(struct group *group, const struct sighting *example, struct sighting *all,
                   size_t count) {
    *group = (struct group){.example = example};
    for (unsigned rank = example->rank; rank < RANK_COUNT; rank++)
        for (struct sighting *sighting = all; sighting < all + count; sighting++) {
            if (sighting->place != example->place || sighting->rank != rank)
                continue;
            sighting->is_reported = true;
            group->objects += !sighting->previous;
            group->bytes += sighting->previous ? 0 : sighting->usable_size + 1;
            ++*counter_for(group, sighting);
        }
}

/* Returns the key of the first holder that is new for this place, or 0, and remembers them all.
 * When there is no room for that, the limit on each bug's reports still holds. */
static uint64_t find_news(const struct group *group) {
    static uint64_t told[MAX_TOLD];
    static size_t told_count;
    uint64_t news = 0;
    for (const struct holder *at = group->holders; at < group->holders + group->holder_count;
         at++) {
        uint64_t pair = places_mix(group->example->place, at->key);
        size_t index = 0;
        while (index < told_count && told[index] != pair)
            index++;
        if (index < told_count || !makes_report(at->example->rank))
            continue;
        news = news ? news : pair;
        if (told_count < MAX_TOLD)
            told[told_count++] = pair;
    }
    return news;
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
    describe_name(name->module);
    log_string(report, "module", name->module);
    log_address(report, "offset", name->module_offset);
    if (name->symbol[0]) {
        describe_name(name->symbol);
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
    for (struct sighting *sighting = sightings; sighting < sightings + count; sighting++) {
        sighting->rank = (uint8_t)rank_of(sighting);
        sighting->place = places_identify(depot_stack(sighting->origin.freed));
    }
    for (unsigned rank = 0; makes_report(rank); rank++)
        for (const struct sighting *sighting = sightings; sighting < sightings + count;
             sighting++) {
            if (sighting->is_reported || sighting->rank != rank)
                continue;
            struct group group;
            gather(&group, sighting, sightings, count);
            uint64_t news = find_news(&group);
            if (news) {
                describe_detail(news);
                write_group(report, &group);
            }
        }
}
