#include "cli/symbolizer/modules.h"

#include "cli/cli.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

/* An ELF file in one of the user's folders. */
struct entry {
    const char *path, *build_id;
    struct entry *next;
};
static struct entry *entries, **last_entry = &entries;
static struct module *modules, **last_module = &modules;

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory)
        cli_fail(EXIT_FAILURE, "out of memory");
    return memory;
}

/* NULL unless it is an ELF file. A log may name anything, and opening a device has effects. */
static Elf *open_elf(const char *path) {
    struct stat status;
    int file = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                   ? open(path, O_RDONLY | O_NONBLOCK)
                   : -1;
    if (file < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    bool is_good = elf_kind(elf) == ELF_K_ELF && elf_cntl(elf, ELF_C_FDREAD) == 0;
    close(file);
    if (!is_good)
        elf_end(elf);
    return is_good ? elf : NULL;
}

static const char *in_hexadecimal(const void *bytes, ssize_t size) {
    char *text = cli_format("%*s", size > 0 ? 2 * (int)min_size((size_t)size, KIB) : 0, "");
    for (size_t i = 0; text[i]; i++)
        text[i] = "0123456789abcdef"[((const unsigned char *)bytes)[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return text;
}

static const char *build_id_of(Elf *elf) {
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return in_hexadecimal(bytes, size);
}

static int note_file(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    Elf *elf = open_elf(path);
    if (elf) {
        *last_entry = allocate(sizeof **last_entry);
        **last_entry = (struct entry){cli_format("%s", path), build_id_of(elf), NULL};
        last_entry = &(*last_entry)->next;
    }
    elf_end(elf);
    return 0;
}

void modules_add_folder(const char *folder) {
    if (nftw(folder, note_file, 16, 0) != 0)
        cli_fail(EXIT_USAGE, "cannot read %s: %s", folder, strerror(errno));
}

static const char *name_of(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static const char *beside(const char *path, const char *name) {
    return *name == '/' ? name : cli_format("%s/%s", dirname(cli_format("%s", path)), name);
}

static uint32_t checksum(Elf *elf) {
    size_t size = 0;
    const unsigned char *bytes = (const unsigned char *)elf_rawfile(elf, &size);
    uint32_t sum = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        sum ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
    }
    return ~sum;
}

struct search {
    const char *build_id;
    uint32_t checksum; /* of the debug file, if there is no id */
    const char *found; /* the file that has `dwarf`, or else any that matched */
    Dwarf *dwarf;
};

static void try_file(struct search *search, const char *path) {
    Elf *elf = search->dwarf ? NULL : open_elf(path);
    if (elf && (*search->build_id ? !strcmp(build_id_of(elf), search->build_id)
                                  : checksum(elf) == search->checksum)) {
        search->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
        search->found = search->dwarf || !search->found ? path : search->found;
        if (search->dwarf)
            return;
    }
    elf_end(elf);
}

static void try_by_id(struct search *search) {
    if (strlen(search->build_id) <= 2)
        return;
    for (const struct entry *entry = entries; entry; entry = entry->next)
        if (!strcmp(entry->build_id, search->build_id))
            try_file(search, entry->path);
    try_file(search, cli_format(SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", search->build_id,
                                search->build_id + 2));
}

/* The file itself, and then the one that it names, in the places where gdb looks. */
static void try_binary(struct search *search, const char *path, Elf *elf) {
    search->found = search->found ? search->found : path;
    if (!search->dwarf && (search->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL)))
        search->found = path;
    const char *link = dwelf_elf_gnu_debuglink(elf, &search->checksum);
    if (!link)
        return;
    try_file(search, beside(path, link));
    try_file(search, beside(path, cli_format(".debug/%s", link)));
    try_file(search, cli_format(SYSTEM_FOLDER "/%s", beside(path, link)));
    for (const struct entry *entry = entries; entry; entry = entry->next)
        if (!strcmp(name_of(entry->path), link))
            try_file(search, entry->path);
}

/* dwz moves what several modules share into a file of its own. */
static void add_shared_part(Dwarf *dwarf, const char *path) {
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
    if (size <= 0)
        return;
    struct search search = {.build_id = in_hexadecimal(id, size)};
    try_by_id(&search);
    try_file(&search, beside(path, name));
    if (search.dwarf)
        dwarf_setalt(dwarf, search.dwarf);
}

/* The user's file of that name comes before this machine's own. */
static const char *binary_for(const struct module *module) {
    for (const struct entry *entry = entries; entry; entry = entry->next)
        if (!strcmp(name_of(entry->path), name_of(module->path)) &&
            (!*module->build_id || !strcmp(entry->build_id, module->build_id)))
            return entry->path;
    return module->path;
}

static void refuse(struct module *module, const char *path, const char *build_id) {
    module->is_refused = true;
    module->problem =
        cli_format("refused %s: it is another build (its id is %s, and the log's is %s)", path,
                   *build_id ? build_id : "missing", module->build_id);
}

static void look_for(struct module *module) {
    const char *path = binary_for(module);
    Elf *elf = open_elf(path);
    const char *own_id = elf ? build_id_of(elf) : "";
    struct search search = {.build_id = *module->build_id ? module->build_id : own_id};
    bool matches = elf && !strcmp(own_id, search.build_id);
    if (matches)
        try_binary(&search, path, elf);
    try_by_id(&search);
    module->symbols = search.found;
    module->dwarf = search.dwarf;
    if (search.dwarf)
        add_shared_part(search.dwarf, search.found);

    if (search.found && !search.dwarf)
        module->problem = cli_format("%s has no debug information", search.found);
    else if (search.found && !*module->build_id)
        module->problem = cli_format("the log has no build id to check %s against", path);
    if (search.found)
        return;
    module->problem = cli_format("no ELF file found%s%s; name its folder with --debug-dir",
                                 *module->build_id ? " with build id " : "", module->build_id);
    if (elf)
        refuse(module, path, own_id);
    for (const struct entry *entry = entries; entry; entry = entry->next)
        if (!strcmp(name_of(entry->path), name_of(module->path)) ||
            !strcmp(name_of(entry->path), cli_format("%s.debug", name_of(module->path))))
            refuse(module, entry->path, entry->build_id);
}

const struct module *modules_find(const char *path, const char *build_id) {
    for (const struct module *known = modules; known; known = known->next)
        if (!strcmp(known->path, path) && !strcmp(known->build_id, build_id))
            return known;
    struct module *module = *last_module = allocate(sizeof *module);
    last_module = &module->next;
    module->path = cli_format("%s", path);
    module->build_id = cli_format("%s", build_id);
    look_for(module);
    return module;
}

bool modules_explain(void) {
    if (!modules)
        cli_warn("nothing to add: no line of the input is a frame that lacks its source");
    bool is_good = true;
    for (const struct module *module = modules; module; module = module->next) {
        if (module->problem)
            cli_warn("%s: %s", module->path, module->problem);
        is_good = is_good && !module->is_refused;
    }
    return is_good;
}
