// Start-up runs inside the first malloc, which may come from the loader or from another library
// that is not yet ready. It may call only the functions that startup_calls.txt lists.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "interposer.h"
#include "support.h"

static const char *called[256];
static size_t called_count;

static void note(const char *name) {
    for (size_t i = 0; i < called_count; i++)
        if (called[i] == name)
            return;
    if (called_count < COUNT_OF(called))
        called[called_count++] = name;
}

static void allocate_first(void) {
    CHECK(interposer_listen);
    interposer_listen(note);
    void *first = malloc(1);
    interposer_listen(NULL);
    CHECK(first);
}

// Before any library's constructor.
__attribute__((used, section(".preinit_array"))) static void (*const early)(void) = allocate_first;

// TEST_LIST names the list, which has a function on each line that is not a comment.
TEST_CASE(calls_only_what_is_listed) {
    char list[4096] = "\n", line[128];
    read_text(getenv("TEST_LIST"), list + 1, sizeof list - 1);
    CHECK(product_active());
    CHECKF(called_count > 0, "start-up was over before the first malloc");
    size_t unlisted = 0;
    for (size_t i = 0; i < called_count; i++) {
        snprintf(line, sizeof line, "\n%s\n", called[i]);
        if (!strstr(list, line)) {
            fprintf(stderr, "start-up calls %s\n", called[i]);
            unlisted++;
        }
    }
    CHECK_PROTECTION(unlisted == 0, "%zu functions are not listed", unlisted);
}
