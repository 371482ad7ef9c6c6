/* glibc's functions that free. The page map knows each object's size better than the caller. */
#include "lib/entry/export.h"
#include "lib/entry/serve.h"

#include <stdlib.h>

EXPORT void free(void *pointer) {
    serve_free(pointer, "free");
}

ALIAS(__libc_free, free);

/* These go through the exported name, in case the program has a free of its own. */

EXPORT void cfree(void *pointer) {
    free(pointer);
}

EXPORT void free_sized(void *pointer, size_t size) {
    (void)size;
    free(pointer);
}

EXPORT void free_aligned_sized(void *pointer, size_t alignment, size_t size) {
    (void)alignment, (void)size;
    free(pointer);
}
