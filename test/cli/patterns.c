// Shapes of real use-after-free bugs in C; see patterns.h.
#include "patterns.h"

#undef NDEBUG
#include <assert.h>

struct item {
    long references;
    long value;
    char *name;
    struct item *link;
    long (*method)(const struct item *);
};

static long value_of(const struct item *item) {
    return item->value;
}

NOINLINE static struct item *make(struct item *link) {
    struct item *item = malloc(sizeof *item);
    *item = (struct item){.references = 1, .value = 7, .link = link, .method = value_of};
    return item;
}

NOINLINE static void discard(void *block) {
    free(block);
    other_work();
}

NOINLINE static void set_name(struct item *item, const char *name) {
    char *old = item->name;
    if (!fixed)
        discard(old);
    item->name = strdup(name);
    if (fixed)
        discard(old);
}

// A setter is given the string that it replaces. The C library makes the access.
static long aliased_argument(void) {
    struct item *item = make(NULL);
    item->name = strdup("seventh");
    set_name(item, item->name);
    return (long)strlen(item->name);
}

// A token points into an input buffer, which is replaced by a larger one.
static long moved_buffer(void) {
    char *input = calloc(1, 64);
    input[40] = 7;
    const char *volatile token = input + 40;
    char *larger = memcpy(malloc(4096), input, 64);
    discard(input);
    if (fixed)
        token = larger + 40;
    return *token;
}

NOINLINE static void abandon(struct item *child) {
    if (!fixed)
        discard(child->link);
    discard(child);
}

// A child that cannot be set up frees what it shares with its parent.
static long shared_with_child(void) {
    struct item *parent = make(make(make(NULL)));
    abandon(make(parent->link));
    struct item *shared = parent->link;
    long value = shared->link->value;
    return value * shared->references;
}

NOINLINE static struct item *make_after_collecting(struct item *weak) {
    if (!weak->references)
        discard(weak);
    return make(NULL);
}

// An allocation runs the collector, which takes the object that is being updated.
static long collected_in_use(void) {
    struct item *table = make(make(NULL));
    table->references = fixed;
    struct item *entry = make_after_collecting(table);
    table->link->link = entry;
    return table->value;
}

static struct item *volatile registered;

NOINLINE static void unregister(void) {
    struct item *item = registered;
    registered = NULL;
    if (--item->references == 0)
        discard(item);
}

static struct item *look_up_and_call_back(void) {
    struct item *item = registered = make(NULL);
    item->references += fixed;
    unregister();
    return item;
}

// A callback removes the object that its caller is working on, and which the caller then reads.
static long callback_then_read(void) {
    return look_up_and_call_back()->value;
}

// The same, but the caller goes on to call a method.
static long callback_then_call(void) {
    struct item *item = look_up_and_call_back();
    return item->method(item) * item->references;
}

// As is usual, the pool stands aside for a sanitizer.
NOINLINE static void pool_put(struct item *item) {
#ifdef __SANITIZE_ADDRESS__
    discard(item);
#else
    item->value = -1;
#endif
}

// An object goes back to the program's own pool, so `free` never sees it.
static long pooled(void) {
    struct item *item = make(NULL);
    if (!fixed)
        pool_put(item);
    return item->value;
}

NOINLINE static long consume(struct item *item) {
    long value = item->value;
    if (--item->references == 0)
        discard(item);
    return value;
}

// A loop passes its only reference to a function that takes it over. An assertion fails.
static long consumed_reference(void) {
    struct item *volatile key = make(NULL);
    long value = 0;
    for (int i = 0; i < 2; i++) {
        key->references += fixed;
        value = consume(key);
        assert(value == 7);
    }
    return value;
}

NOINLINE static void prune(struct item *parent) {
    if (fixed && parent->link->references > 1)
        return;
    discard(parent->link);
    parent->link = NULL;
}

// An optimiser drops a node that another part of the tree refers to.
static long pruned_node(void) {
    struct item *group = make(NULL), *call = make(group);
    group->references++;
    prune(make(group));
    return call->link->value;
}

NOINLINE static struct item *close_node(struct item *node) {
    struct item *parent = node->link;
    discard(node);
    return parent;
}

// A parser closes an empty node, which frees it, and keeps it as the current one.
static long stale_cursor(void) {
    struct item *current = make(make(NULL));
    struct item *parent = close_node(current);
    return (fixed ? parent : current)->value;
}

// No use-after-free, though the frame still points to a freed object.
static long plain_assertion(void) {
    struct item *volatile item = make(NULL);
    discard(item);
    assert(fixed);
    return 7;
}

int main(int argc, char **argv) {
    static const struct pattern patterns[] = {
        {"aliased_argument", aliased_argument},
        {"moved_buffer", moved_buffer},
        {"shared_with_child", shared_with_child},
        {"collected_in_use", collected_in_use},
        {"callback_then_read", callback_then_read},
        {"callback_then_call", callback_then_call},
        {"pooled", pooled},
        {"consumed_reference", consumed_reference},
        {"pruned_node", pruned_node},
        {"stale_cursor", stale_cursor},
        {"plain_assertion", plain_assertion},
    };
    return run_pattern(patterns, COUNT(patterns), argc, argv);
}
