#include "sweeper/exclusions.h"

#include "platform/sys.h"
#include "sweeper/changes.h"

static struct range_set excluded;

bool exclusions_add(struct range range) {
    struct range pages = sys_whole_pages(range);
    bool added = pages.start == pages.end || range_set_add(&excluded, pages);
    changes_note_mappings();
    return added;
}

void exclusions_cancel(struct range range) {
    if (range_set_remove(&excluded, range, false))
        changes_note_mappings();
}

size_t exclusions_list(struct range ranges[MAX_EXCLUSIONS]) {
    return range_set_list(&excluded, ranges);
}
