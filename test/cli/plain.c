// A library that is built without checks.
#include <stdlib.h>
#include <string.h>

char *plain_allocate(size_t size) {
    return malloc(size);
}

void plain_free(char *block) {
    free(block);
}

size_t plain_length(const char *text) {
    return strlen(text);
}
