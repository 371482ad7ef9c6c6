/* Pointers that only the kernel holds. */
#include "sweeper/epoll.h"

#include "marks.h"
#include "sweeper/failure.h"

#include <criterion/criterion.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

Test(epoll, parses_registrations_only) {
    uint64_t data = 0;
    cr_assert(
        epoll_parse_line("tfd:        5 events:       19 data: ffff7f0000000010  pos:0", &data));
    cr_assert_eq(data, 0xffff7f0000000010);
    cr_assert_not(epoll_parse_line("flags:\t02 data: 10", &data));
    cr_assert_not(epoll_parse_line("tfd: 5 events: 19 data:", &data));
}

Test(epoll, marks_data_while_it_is_registered) {
    static bool marked[HEAP_GRANULES];
    marks_set_up_wanting_all();
    epoll_create_tables();
    int poller = epoll_create1(0), source = eventfd(0, 0);
    struct epoll_event event = {EPOLLIN, {.u64 = HEAP_BASE + PAGE}};
    cr_assert_eq(epoll_ctl(poller, EPOLL_CTL_ADD, source, &event), 0);
    epoll_scan(true);
    cr_assert(marks_are_only(PAGE));
    cr_assert_eq(epoll_ctl(poller, EPOLL_CTL_DEL, source, NULL), 0);
    epoll_scan(true);
    cr_assert_eq(marks_take(marked), 0);
    cr_assert_not(failure_is_raised());
}
