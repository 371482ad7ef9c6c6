#include "sweeper/descriptors.h"

#include "platform/file.h"
#include "platform/sys.h"
#include "platform/tasks.h"
#include "platform/text.h"
#include "sweeper/workers.h"

#include <fcntl.h>

/* We see the program's descriptors through one of its threads. */
struct view {
    long (*visit)(const struct descriptor *descriptor);
    int thread;
    long folder; /* of the descriptors, which spares a walk of the whole path for each */
    bool found_descriptors;
};

static long unless_gone(long result) {
    return result == -ENOENT || result == -ESRCH ? 0 : result;
}

static long visit_descriptor(void *context, int number) {
    struct view *view = context;
    view->found_descriptors = true;
    char path[TASK_PATH_SIZE], target[32] = "";
    struct text name = text_start(path, sizeof path);
    text_add(&name, "%d", number);
    long length = SYS(readlinkat, view->folder, path, target, sizeof target - 1);
    if (length < 0)
        return length == -ENAMETOOLONG ? 0 : unless_gone(length);
    return unless_gone(view->visit(&(struct descriptor){view->thread, number, target}));
}

static long stop_at_first(void *context, int descriptor) {
    (void)context, (void)descriptor;
    return 1;
}

/* A thread that has exited shows no descriptors, as does a worker: then the next one is tried. */
static long look_through(void *context, struct task task) {
    if (!task.id || workers_include(task.id))
        return 0;
    char path[TASK_PATH_SIZE];
    tasks_path(path, task.listed_as, "fd", -1);
    struct view view = {((struct view *)context)->visit, task.listed_as,
                        file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY), false};
    long result = view.folder < 0 ? view.folder : file_each_number(path, visit_descriptor, &view);
    file_close(view.folder);
    if (result == 0 && !view.found_descriptors)
        return 0;
    /* The view was whole only if the thread lived to the end of it. */
    long alive = file_each_number(path, stop_at_first, NULL);
    if (alive == 0 || alive == -ENOENT || alive == -ESRCH)
        return 0;
    return result < 0 ? result : alive;
}

/* A thread that exits can cut the listing short, before the one that has the descriptors. */
long descriptors_each(long (*visit)(const struct descriptor *descriptor)) {
    long result = 0;
    for (int attempt = 0; attempt < 4 && result == 0; attempt++)
        result = tasks_each(look_through, &(struct view){.visit = visit});
    return result < 0 ? result : 0;
}
