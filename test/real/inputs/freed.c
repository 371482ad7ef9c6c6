// Native code with a use-after-free, for runtimes to call.
#include <stdlib.h>

struct node {
    long value, spare; // where an allocator may keep its own pointers
    struct node *next;
};

static struct node *volatile first;

// The pointer is null from the start, so that this crashes on any allocator.
long use_freed(void) {
    first = calloc(1, sizeof *first);
    free(first);
    return first->next->value; // NOLINT(clang-analyzer-unix.Malloc)
}

long Java_Faults_useFreed(void) {
    return use_freed();
}

// Node calls this when it loads an add-on.
long napi_register_module_v1(void) {
    return use_freed();
}
