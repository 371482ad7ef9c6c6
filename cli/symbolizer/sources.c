#include "cli/symbolizer/sources.h"

#include "cli/cli.h"
#include "cli/symbolizer/modules.h"
#include "platform/elf.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <string.h>

#define MAX_NESTING 256
#define MAX_NAME 399

static const char *readable(const char *symbol) {
    static char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);
    bool is_mangled = !strncmp(symbol, "_Z", 2);
    void *library = is_mangled && !demangle ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    if (library)
        demangle = dlsym(library, "__cxa_demangle");
    int status;
    const char *plain = is_mangled && demangle ? demangle(symbol, NULL, NULL, &status) : NULL;
    return cli_format("%.*s", MAX_NAME, plain ? plain : symbol);
}

/* clang writes no table of addresses. With split DWARF, the functions are in a second unit. */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit) {
    if (dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
        return true;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

/* The functions around an address, from the outermost. */
struct nest {
    Dwarf_Addr address;
    Dwarf_Die functions[MAX_NESTING];
    size_t count;
};

/* A lambda's code may be described inside a function that does not hold it, so this goes
 * everywhere.
 */
static bool descend(struct nest *nest, Dwarf_Die *parent,
                    size_t depth) { // NOLINT(misc-no-recursion)
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            dwarf_haspc(&die, nest->address) > 0) {
            nest->functions[nest->count++] = die;
            descend(nest, &die, depth + 1);
            return true;
        }
        if (descend(nest, &die, depth + 1))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static const char *name_of(Dwarf_Die *function) {
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Dwarf_Attribute attribute;
        const char *name = dwarf_formstring(dwarf_attr_integrate(function, kinds[i], &attribute));
        if (name)
            return readable(name);
    }
    return "";
}

static struct source source_at(const char *file, uint64_t line) {
    return (struct source){"", file && line ? cli_format("%.*s", MAX_NAME, file) : "", line};
}

static struct source call_site(Dwarf_Die *inlined) {
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(dwarf_diecu(inlined, &unit, NULL, NULL), &files, NULL) != 0)
        return source_at(NULL, 0);
    return source_at(dwarf_filesrc(files, file, NULL, NULL), line);
}

static void read_dwarf(struct frame *frame, Dwarf *dwarf) {
    Dwarf_Die unit, split = {0};
    if (!find_unit(dwarf, frame->offset, &unit))
        return;
    Dwarf_Line *row = dwarf_getsrc_die(&unit, frame->offset);
    int line = 0;
    dwarf_lineno(row, &line);
    struct source source = source_at(dwarf_linesrc(row, NULL, NULL), (unsigned)line);

    struct nest nest = {.address = frame->offset};
    dwarf_cu_info(unit.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    descend(&nest, split.addr ? &split : &unit, 0);
    /* Of too many, the first and the last few say most. */
    for (size_t i = nest.count; i-- > 1;) {
        source.function = name_of(&nest.functions[i]);
        if (frame->source_count < FRAME_MAX_SOURCES / 2 || i < FRAME_MAX_SOURCES / 2)
            frame->sources[frame->source_count++] = source;
        source = call_site(&nest.functions[i]);
    }
    source.function = nest.count ? name_of(&nest.functions[0]) : "";
    frame->sources[frame->source_count++] = source;
}

bool sources_find(struct frame *frame, const char *build_id) {
    const struct module *module = modules_find(frame->module, build_id);
    frame->source_count = 0;
    if (module->dwarf)
        read_dwarf(frame, module->dwarf);
    struct elf_symbol symbol;
    if (module->symbols && elf_find_symbol(module->symbols, frame->offset, false, &symbol)) {
        if (!frame->source_count)
            frame->sources[frame->source_count++] = source_at(NULL, 0);
        frame->sources[frame->source_count - 1].function = readable(symbol.name);
    }
    return frame->source_count != 0;
}
