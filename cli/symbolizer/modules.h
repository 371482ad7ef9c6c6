/* Finds the files that describe a module: on this machine only, never from a server. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

struct module {
    const char *path, *build_id; /* as the log has them; the id may be empty */
    const char *symbols;         /* the file with the most names, or NULL */
    Dwarf *dwarf;                /* or NULL */
    const char *problem;         /* why not, or NULL */
    bool is_refused;             /* the only file is from another build */
    struct module *next;
};

/* Adds a folder that is searched, with all below it, before the usual places. */
void modules_add_folder(const char *folder);

/* Each module is looked for once. */
const struct module *modules_find(const char *path, const char *build_id);

/* Says what was wrong with those that were looked for. Returns false if any was refused. */
bool modules_explain(void);
