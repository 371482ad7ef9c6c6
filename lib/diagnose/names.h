/* Turns addresses into the names of modules, functions and variables. For a thread that runs on a
 * side stack, with scratch memory. */
#pragma once

#include "lib/base/frame.h"

#include <link.h>

struct name {
    char module[256], symbol[400];      /* the symbol may be empty */
    char build_id[FRAME_BUILD_ID_SIZE]; /* and so may this */
    bool is_in_program;                 /* rather than in a library */
    size_t module_offset, symbol_offset;
    struct range extent; /* of the symbol, or else of just this word */
};

/* _dl_find_object and its result, which glibc has from 2.35 on. It takes no lock. */
struct found_module {
    unsigned long long flags;
    uintptr_t start, end;
    const struct link_map *map;
    uintptr_t frame_table;
    unsigned long long reserved[16];
};
typedef int find_module_fn(uintptr_t address, struct found_module *result);

/* Returns false if no module is loaded there. */
bool names_find(uintptr_t address, struct name *name);

/* The same with the symbol as the file has it; and with none, which reads no file. */
bool names_find_mangled(uintptr_t address, struct name *name);
bool names_find_module(uintptr_t address, struct name *name);

/* The same for the variable that lies this far from every thread's thread pointer. */
bool names_find_thread_local(ptrdiff_t distance, struct name *name);

/* The addresses of the module that is loaded there, or none. */
struct range names_module_extent(uintptr_t address);

/* The loader's name for that module, or "". */
const char *names_module_path(uintptr_t address);

/* Where the loaded modules' thread-local variables lie, for the calling thread. */
struct range names_thread_local_extent(void);

/* C++ names are demangled if the program has a C++ library at this time. Takes the loader's lock,
 * which look-ups by address can then do without. */
void names_load(void);
bool names_has_cxx(void);
