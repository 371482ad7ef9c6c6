#include "lib/diagnose/names.h"

#include "lib/diagnose/scratch.h"
#include "platform/elf.h"
#include "platform/sys.h"
#include "platform/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

/* The first is gone once the main thread has exited; the second names an emulator itself. */
#define EXECUTABLE (sys_is_emulated() ? "/proc/self/exe" : "/proc/thread-self/exe")

typedef char *demangle_fn(const char *name, char *buffer, size_t *size, int *status);
static demangle_fn *_Atomic demangle;
static find_module_fn *_Atomic find_module;

struct module {
    uintptr_t wanted;
    bool thread_local;
    uintptr_t bias; /* what is added to the file's addresses, or to its thread-local offsets */
    struct range extent;
    const char *loaders_path; /* until it is unloaded */
    char path[PATH_MAX], build_id[FRAME_BUILD_ID_SIZE];
};

static void note_build_id(struct module *module, const char *note, size_t size) {
    for (const char *end = note + size; note + sizeof(ElfW(Nhdr)) < end;) {
        ElfW(Nhdr) header;
        memcpy(&header, note, sizeof header);
        const char *id = note + sizeof header + align_up(header.n_namesz, 4);
        note = id + align_up(header.n_descsz, 4);
        if (header.n_type != NT_GNU_BUILD_ID || note > end ||
            2 * header.n_descsz >= sizeof module->build_id)
            continue;
        struct text text = text_start(module->build_id, sizeof module->build_id);
        for (size_t i = 0; i < header.n_descsz; i++)
            text_add(&text, "%zx%zx", (size_t)(id[i] >> 4 & 15), (size_t)(id[i] & 15));
    }
}

static struct range extent_of(const struct dl_phdr_info *library, bool thread_local) {
    struct range extent = {UINTPTR_MAX, 0};
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = thread_local ? (uintptr_t)library->dlpi_tls_data
                                       : library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == (thread_local ? PT_TLS : PT_LOAD))
            extent = (struct range){min_size(extent.start, start),
                                    max_size(extent.end, start + segment->p_memsz)};
    }
    return extent;
}

static int try_module(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    struct module *module = context;
    struct range extent = extent_of(library, module->thread_local);
    if (!range_holds(extent, module->wanted))
        return 0;
    module->extent = extent;
    module->bias = module->thread_local ? extent.start : library->dlpi_addr;
    module->loaders_path = library->dlpi_name;
    struct text path = text_start(module->path, sizeof module->path);
    text_add(&path, "%s", library->dlpi_name);
    for (size_t i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_NOTE)
            note_build_id(module,
                          (const char *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr),
                          library->dlpi_phdr[i].p_memsz);
    return 1;
}

/* Without the loader's lock if possible: its holder may be waiting for this thread, or be gone
 * since a fork. A library starts with its header. */
static bool locate(struct module *module) {
    find_module_fn *function = atomic_load(&find_module);
    struct found_module found;
    if (!function || module->thread_local)
        return dl_iterate_phdr(try_module, module);
    if (function(module->wanted, &found) != 0)
        return false;
    struct dl_phdr_info library = {.dlpi_addr = found.map->l_addr, .dlpi_name = found.map->l_name};
    ElfW(Ehdr) header;
    if (!found.map->l_name[0]) {
        library.dlpi_phdr = (const ElfW(Phdr) *)getauxval(AT_PHDR);
        library.dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM);
    } else if (sys_read_memory(&header, found.start, sizeof header) == sizeof header &&
               !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
               header.e_phoff + header.e_phnum * sizeof(ElfW(Phdr)) <= sys_page_size()) {
        library.dlpi_phdr = (const ElfW(Phdr) *)(found.start + header.e_phoff);
        library.dlpi_phnum = header.e_phnum;
    }
    return try_module(&library, sizeof library, module) || dl_iterate_phdr(try_module, module);
}

struct range names_module_extent(uintptr_t address) {
    struct module module = {.wanted = address};
    dl_iterate_phdr(try_module, &module);
    return module.extent;
}

const char *names_module_path(uintptr_t address) {
    struct module module = {.wanted = address, .loaders_path = ""};
    dl_iterate_phdr(try_module, &module);
    return module.loaders_path;
}

/* A module that was loaded later may have its variables in the heap instead. */
static int add_thread_locals(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    struct range *all = context, own = extent_of(library, true);
    if (library->dlpi_tls_data && own.start - (uintptr_t)__builtin_thread_pointer() + GIB < 2 * GIB)
        *all = (struct range){min_size(all->start, own.start), max_size(all->end, own.end)};
    return 0;
}

struct range names_thread_local_extent(void) {
    struct range all = {UINTPTR_MAX, 0};
    dl_iterate_phdr(add_thread_locals, &all);
    return all;
}

bool names_has_cxx(void) {
    return atomic_load(&demangle) != NULL;
}

void names_load(void) {
    atomic_store(&find_module, dlsym(RTLD_DEFAULT, "_dl_find_object"));
    atomic_store(&demangle, dlsym(RTLD_DEFAULT, "__cxa_demangle"));
}

static void demangle_in_place(void *argument) {
    struct elf_symbol *symbol = argument;
    demangle_fn *function = atomic_load(&demangle);
    int status;
    const char *plain = function && !strncmp(symbol->name, "_Z", 2)
                            ? function(symbol->name, NULL, NULL, &status)
                            : NULL;
    if (plain) {
        struct text text = text_start(symbol->name, sizeof symbol->name);
        text_add(&text, "%s", plain);
    }
}

/* Distributions put a stripped file's symbols under its build id. */
static bool find_symbol(const struct module *module, struct elf_symbol *symbol) {
    uintptr_t offset = module->wanted - module->bias;
    char buffer[192];
    struct text debug_path = text_start(buffer, sizeof buffer);
    text_add(&debug_path, "/usr/lib/debug/.build-id/%.*s/%s.debug", 2, module->build_id,
             module->build_id + 2);
    return elf_find_symbol(module->path[0] ? module->path : EXECUTABLE, offset,
                           module->thread_local, symbol) ||
           elf_find_symbol(buffer, offset, module->thread_local, symbol);
}

enum detail { MODULE, MANGLED, READABLE };

static bool find(uintptr_t address, bool thread_local, enum detail detail, struct name *name) {
    struct module module = {.wanted = address, .thread_local = thread_local};
    if (!locate(&module))
        return false;
    *name = (struct name){.is_in_program = !module.path[0],
                          .module_offset = address - module.bias,
                          .extent = {address, address + 1}};
    memcpy(name->build_id, module.build_id, sizeof name->build_id);
    if (module.path[0] ||
        SYS(readlinkat, AT_FDCWD, EXECUTABLE, name->module, sizeof name->module - 1) < 0) {
        struct text path = text_start(name->module, sizeof name->module);
        text_add(&path, "%s", module.path[0] ? module.path : EXECUTABLE);
    }
    struct elf_symbol symbol;
    if (detail != MODULE && find_symbol(&module, &symbol)) {
        if (detail == READABLE)
            scratch_lend(demangle_in_place, &symbol);
        struct text text = text_start(name->symbol, sizeof name->symbol);
        text_add(&text, "%s", symbol.name);
        name->symbol_offset = name->module_offset - symbol.extent.start;
        name->extent =
            (struct range){module.bias + symbol.extent.start, module.bias + symbol.extent.end};
    }
    return true;
}

bool names_find(uintptr_t address, struct name *name) {
    return find(address, false, READABLE, name);
}

bool names_find_mangled(uintptr_t address, struct name *name) {
    return find(address, false, MANGLED, name);
}

bool names_find_module(uintptr_t address, struct name *name) {
    return find(address, false, MODULE, name);
}

bool names_find_thread_local(ptrdiff_t distance, struct name *name) {
    return find((uintptr_t)__builtin_thread_pointer() + (uintptr_t)distance, true, READABLE, name);
}
