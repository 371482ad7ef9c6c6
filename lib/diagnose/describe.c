#include "lib/diagnose/describe.h"

#include "lib/base/options.h"
#include "lib/diagnose/names.h"
#include "lib/diagnose/scratch.h"
#include "lib/diagnose/side_stack.h"
#include "platform/cpu.h"

#define REPORT_SIZE (160 * KIB)

/* Frames are dropped before a report fills up, so that what closes it always fits. */
#define RESERVE (48 * KIB)

struct job {
    void (*write)(struct text *report, void *argument);
    void *argument;
};

static void write_report(void *argument) {
    const struct job *job = argument;
    char buffer[REPORT_SIZE];
    struct text report = text_start(buffer, sizeof buffer);
    job->write(&report, job->argument);
}

static void write_with_scratch(void *job) {
    scratch_run(write_report, job);
}

bool describe_run(void (*write)(struct text *report, void *argument), void *argument) {
    return side_stack_run(write_with_scratch, &(struct job){write, argument});
}

static void describe_frame(struct text *report, int indent, size_t index, uintptr_t address) {
    struct name name;
    log_enter(report, NULL, "{");
    log_address(report, "address", address);
    if (names_find(address, &name)) {
        log_string(report, "module", name.module);
        log_address(report, "offset", name.module_offset);
        if (name.symbol[0])
            log_string(report, "function", name.symbol);
        log_line(report, indent, "#%zu %s (%s+0x%zx)", index, name.symbol[0] ? name.symbol : "?",
                 name.module, name.module_offset);
    } else {
        log_line(report, indent, "#%zu ? (0x%zx)", index, (size_t)address);
    }
    log_leave(report, "}");
}

void describe_stack(struct text *report, const char *key, int indent, const char *title,
                    const struct stack *stack) {
    if (!stack->depth)
        return;
    log_line(report, indent, "%s:", title);
    log_enter(report, key, "[");
    for (size_t i = 0; i < stack->depth && report->length < REPORT_SIZE - RESERVE; i++)
        describe_frame(report, indent + 1, i, stack->frames[i]);
    log_leave(report, "]");
}

void describe_here(struct text *report, uintptr_t innermost) {
    struct stack stack;
    unwind_load();
    unwind_stack(&stack, innermost);
    describe_stack(report, "stack", 1, "at", &stack);
}

void describe_origin(struct text *report, struct origin origin) {
    if (origin.is_guarded) {
        log_number(report, "size", origin.asked);
        log_line(report, 1, "the object is guarded, and was allocated with a size of %zu",
                 origin.asked);
    }
    describe_stack(report, "freed", 1, "freed at", depot_stack(origin.freed));
    describe_stack(report, "allocated", 1, "allocated at", depot_stack(origin.allocated));
    if (!origin.allocated && !origin.is_guarded && options.backtraces != 1)
        log_line(report, 1, "set backtraces=1 to see where it was allocated and freed");
}

void describe_object(struct text *report, uintptr_t address, uintptr_t start, size_t size) {
    log_address(report, "address", address);
    if (!start)
        return;
    log_address(report, "object", start);
    log_number(report, "usable_size", size);
    log_line(report, 1, "offset %zu in the object at 0x%zx, of up to %zu bytes",
             excess(cpu_untag(address), start), (size_t)start, size);
}
