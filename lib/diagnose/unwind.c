#include "lib/diagnose/unwind.h"

#include "lib/diagnose/names.h"
#include "platform/cpu.h"
#include "platform/sandbox.h"
#include "platform/sys.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unwind.h>

#define OWN_FRAMES 16
#define HANDLER_FRAMES 48 /* ours and the program's, above a fault */

static int (*_Atomic backtrace)(void **frames, int capacity);
static struct range own_code, loader_code;

/* The start of libunwind's unw_accessors_t. */
struct accessors {
    void *unchanged[3];
    int (*access_memory)(void *space, uintptr_t address, uintptr_t *word, int write, void *context);
};

/* libunwind's own check of an address needs the pipe that we deny it. Like that one, this believes
 * that the last few pages which it could read are still there. */
static int access_memory(void *space, uintptr_t address, uintptr_t *word, int write,
                         void *context) {
    (void)space, (void)context;
    if (write) {
        *(uintptr_t *)address = *word;
        return 0;
    }
    static _Thread_local uintptr_t readable[4];
    uintptr_t page = address / (4 * KIB), *known = &readable[page % COUNT_OF(readable)];
    if (page && *known == page && address % sizeof *word == 0)
        *word = *(const uintptr_t *)address;
    else if (sys_read_memory(word, address, sizeof *word) != sizeof *word)
        return -1;
    *known = page;
    return 0;
}

static find_module_fn *find_module;

_Thread_local bool unwind_is_in_libunwind;

/* libunwind's record of a search starts with the address that it seeks. Of a module, it needs only
 * to know where the code and the table of frames are. */
int unwind_show_module(int (*visit)(struct dl_phdr_info *, size_t, void *), void *search) {
    struct found_module module;
    if (find_module(*(const uintptr_t *)search, &module) != 0 || !module.frame_table)
        return 0;
    uintptr_t base = module.map->l_addr, size = module.end - module.start;
    const ElfW(Phdr) headers[] = {
        {.p_type = PT_LOAD, .p_vaddr = module.start - base, .p_filesz = size, .p_memsz = size},
        {.p_type = PT_GNU_EH_FRAME, .p_vaddr = module.frame_table - base}};
    struct dl_phdr_info info = {.dlpi_addr = base,
                                .dlpi_name = module.map->l_name,
                                .dlpi_phdr = headers,
                                .dlpi_phnum = COUNT_OF(headers)};
    return visit(&info, sizeof info, search);
}

/* Loaded locally, its _Unwind functions stay out of the program's exception handling. */
static bool load_libunwind(void) {
    uintptr_t word = 0;
    if (access_memory(NULL, (uintptr_t)&word, &word, 0, NULL) < 0)
        return false;
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    void **space = dlsym(library, "_UL" CPU_NAME "_local_addr_space");
    struct accessors *(*get_accessors)(void *) = dlsym(library, "_U" CPU_NAME "_get_accessors");
    int (*set_caching)(void *, int) = dlsym(library, "_UL" CPU_NAME "_set_caching_policy");
    void *function = dlsym(library, "unw_backtrace");
    if (!space || !get_accessors || !set_caching || !function)
        return false;
    get_accessors(*space)->access_memory = access_memory;
    /* The shared cache has a lock that is held while taking the loader's. Each thread has its own
     * cache of frames besides. */
    set_caching(*space, 0);
    find_module = dlsym(RTLD_DEFAULT, "_dl_find_object");
    atomic_store(&backtrace, function);
    return true;
}

static __typeof__(&_Unwind_Backtrace) gcc_backtrace;
static __typeof__(&_Unwind_GetIP) gcc_get_address;

struct progress {
    void **frames;
    int count, capacity;
};

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument) {
    struct progress *progress = argument;
    progress->frames[progress->count] = (void *)gcc_get_address(context);
    return progress->frames[progress->count] && ++progress->count < progress->capacity
               ? _URC_NO_REASON
               : _URC_END_OF_STACK;
}

static int backtrace_with_libgcc(void **frames, int capacity) {
    struct progress progress = {frames, 0, capacity};
    gcc_backtrace(note_frame, &progress);
    return progress.count;
}

static void load_libgcc(void) {
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
    gcc_backtrace = library ? dlsym(library, "_Unwind_Backtrace") : NULL;
    gcc_get_address = library ? dlsym(library, "_Unwind_GetIP") : NULL;
    if (gcc_backtrace && gcc_get_address)
        atomic_store(&backtrace, backtrace_with_libgcc);
}

void unwind_load(void) {
    static atomic_bool tried;
    /* The loader's system calls do not ask the program's filters first. */
    if (sandbox_has_filters() || atomic_exchange(&tried, true))
        return;
    own_code = names_module_extent((uintptr_t)unwind_load);
    loader_code = names_module_extent(getauxval(AT_BASE));
    if (!load_libunwind())
        load_libgcc();
    names_load();
    dlerror();
}

bool unwind_is_safe_from(uintptr_t caller) {
    return atomic_load(&backtrace) && !range_holds(loader_code, caller);
}

void unwind_stack(struct stack *stack, uintptr_t innermost) {
    const long plain_mapping[6] = {0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                                   -1};
    int (*function)(void **, int) = atomic_load(&backtrace);
    void *frames[HANDLER_FRAMES + OWN_FRAMES + MAX_FRAMES];
    int capacity = (innermost ? HANDLER_FRAMES : 0) + OWN_FRAMES + MAX_FRAMES;
    unwind_is_in_libunwind = function && find_module;
    int count =
        function && sandbox_permits(SYS_mmap, plain_mapping) ? function(frames, capacity) : 0;
    unwind_is_in_libunwind = false;
    int first = 0;
    while (first < count && range_holds(own_code, (uintptr_t)frames[first]))
        first++;
    for (int i = count; innermost && i-- > 0;)
        first = (uintptr_t)frames[i] == innermost ? i : first;
    for (stack->depth = 0; first < count && stack->depth < MAX_FRAMES; first++)
        stack->frames[stack->depth++] = (uintptr_t)frames[first] - 1;
}
