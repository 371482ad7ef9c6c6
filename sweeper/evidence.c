#include "sweeper/evidence.h"

#include "platform/sys.h"
#include "platform/text.h"
#include "sweeper/changes.h"
#include "sweeper/inheritance.h"

const char *const evidence_names[] = {"none", "fork", "soft-dirty", "userfaultfd"};

static bool trusts_fork;
static bool fork_is_unchecked; /* pagemap has been trusted since obstacles were last looked for */
static char obstacles[128];

enum evidence evidence_in_use(void) {
    if (tracking_method() == TRACKING_USERFAULTFD)
        return EVIDENCE_USERFAULTFD;
    if (tracking_method() == TRACKING_SOFT_DIRTY)
        return EVIDENCE_SOFT_DIRTY;
    return trusts_fork ? EVIDENCE_FORK : EVIDENCE_NONE;
}

bool evidence_is_tracking(void) {
    return tracking_method() != TRACKING_RESCAN;
}

const char *evidence_obstacle(void) {
    return obstacles;
}

static void note_obstacles(const char *first, const char *second) {
    struct text text = text_start(obstacles, sizeof obstacles);
    text_add(&text, "%s%s%s", first ? first : "", first && second ? "; " : "",
             second ? second : "");
}

static bool private_evidence_holds(const struct pagemap *pagemap) {
    if (evidence_in_use() == EVIDENCE_SOFT_DIRTY) {
        if (tracking_owns_soft_dirty(pagemap))
            return true;
        evidence_stop_tracking("soft-dirty bits are in other use");
        return false;
    }
    const char *obstacle = inheritance_find_obstacle(pagemap);
    if (obstacle) {
        trusts_fork = false;
        note_obstacles(obstacle, NULL);
    }
    return !inheritance_take_second_fork() && !obstacle;
}

bool evidence_holds(void) {
    bool holds = !changes_take_lost_evidence();
    if (evidence_in_use() == EVIDENCE_FORK && !fork_is_unchecked) {
        holds &= !inheritance_take_second_fork();
    } else if (evidence_in_use() == EVIDENCE_FORK || evidence_in_use() == EVIDENCE_SOFT_DIRTY) {
        fork_is_unchecked = false;
        struct pagemap pagemap;
        pagemap_open(&pagemap);
        holds &= private_evidence_holds(&pagemap);
        pagemap_close(&pagemap);
    }
    if (!holds)
        changes_note_mappings();
    return holds;
}

bool evidence_start_tracking(enum tracking wanted) {
    const char *first = NULL, *second = NULL;
    struct pagemap pagemap;
    pagemap_open(&pagemap);
    if (wanted == TRACKING_AUTO || wanted == TRACKING_USERFAULTFD)
        first = tracking_prepare(TRACKING_USERFAULTFD, &pagemap);
    if (wanted == TRACKING_SOFT_DIRTY || (wanted == TRACKING_AUTO && first))
        second = tracking_prepare(TRACKING_SOFT_DIRTY, &pagemap);
    pagemap_close(&pagemap);
    note_obstacles(wanted == TRACKING_RESCAN ? "tracking=rescan" : first, second);
    return tracking_method() != TRACKING_RESCAN;
}

void evidence_stop_tracking(const char *reason) {
    tracking_end();
    changes_note_mappings();
    note_obstacles(reason, NULL);
}

void evidence_begin_child(void) {
    inheritance_begin();
    trusts_fork = inheritance_exists() && !sys_is_emulated();
    fork_is_unchecked = true;
    changes_take_lost_evidence();
    changes_note_mappings();
    note_obstacles(NULL, NULL);
}

long evidence_find_written(const struct pagemap *pagemap, const struct mapping *mapping,
                           struct range range, bool is_sparse, range_fn *visit, void *context) {
    fork_is_unchecked = true;
    if (evidence_in_use() == EVIDENCE_FORK)
        return inheritance_find_written(pagemap, range, is_sparse, visit, context);
    return tracking_find_written(pagemap, range, mapping->file, visit, context);
}
