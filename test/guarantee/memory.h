// Memory of various kinds in which a test can keep pointers.
#pragma once

#include "support.h"

// Readable and writable; anonymous if `fd` is negative.
char *map_memory(size_t size, int flags, int fd);
// The same, of an unlinked file in the current folder. Stores its descriptor unless `fd` is null.
char *map_new_file(size_t size, int flags, int *fd);
// Whole pages inside a block from malloc.
char *heap_pages(size_t size);
void protect(void *start, size_t size, int protection);
void unmap(void *start, size_t size);
// A system call that none of the product's wrappers sees, as if made in assembly.
long unseen_call(long number, long first, long second, long third, long fourth, long fifth);
// Written pages of the memory that has this name: heap, global, private, shared or file.
enum { NAMED_PAGES_SIZE = 256 * KIB };
char *named_pages(const char *memory);
// Makes one page a guard region, or skips the test.
void install_guard(void *page);
void remove_guard(void *page);
// Calls mincore with a fourth argument, by which a filter can tell the call from the product's.
enum { MINCORE_MARK = 0x74657374 };
bool is_resident(void *page);
// Skips the test if the page cannot be sent to swap.
void swap_out(void *page);
// Whether writes to such memory can be tracked. Once asked, the product leaves userfaultfd alone.
bool kernel_has_userfaultfd(void);
