/* The count of what young sweeps leave in quarantine. */
#include "lib/pace/ledger.h"

#include "fixture.h"

#include <criterion/criterion.h>

static void sweep_young(size_t freed, size_t released, size_t held) {
    ledger_add(freed);
    ledger_remove(released);
    ledger_note_young_sweep((struct load){held, held});
}

Test(ledger, the_backlog_is_what_was_neither_released_nor_pinned) {
    sweep_young(100, 60, 10);
    cr_assert_eq(ledger_backlog(), 30);
    cr_assert_eq(ledger_pinned(), 10);
    sweep_young(100, 110, 0);
    cr_assert_eq(ledger_backlog(), 30);
    cr_assert_eq(ledger_pinned(), 0);
}

Test(ledger, a_new_epoch_adds_the_pinned_young_objects) {
    sweep_young(100, 60, 10);
    cr_assert_eq(ledger_young_held(), 10);
    ledger_note_epoch();
    cr_assert_eq(ledger_young_held(), 0);
    cr_assert_eq(ledger_backlog(), 40);
}

Test(ledger, a_new_epoch_does_not_add_what_a_whole_sweep_found_pinned) {
    ledger_note_whole_sweep((struct load){20, 20}, 0);
    sweep_young(10, 0, 30);
    ledger_note_epoch();
    cr_assert_eq(ledger_backlog(), 10);
}

Test(ledger, what_a_whole_sweep_leaves_is_no_backlog) {
    sweep_young(100, 0, 0);
    ledger_note_whole_sweep((struct load){320, 20}, 0);
    cr_assert_eq(ledger_backlog(), 0);
    cr_assert_eq(ledger_pinned(), 320);
    sweep_young(5, 0, 0);
    cr_assert_eq(ledger_backlog(), 5);
}

Test(ledger, a_young_sweep_can_release_what_a_whole_one_left) {
    ledger_note_whole_sweep((struct load){320, 20}, 0);
    sweep_young(0, 15, 0);
    cr_assert_eq(ledger_pinned(), 80);
    cr_assert_eq(ledger_backlog(), 0);
}

Test(ledger, a_free_that_is_reported_after_its_release_cancels_out) {
    sweep_young(0, 50, 0);
    cr_assert_eq(ledger_backlog(), 0);
    sweep_young(70, 0, 0);
    cr_assert_eq(ledger_backlog(), 20);
}

Test(ledger, a_child_starts_with_nothing) {
    sweep_young(100, 60, 10);
    ledger_start_afresh();
    cr_assert_eq(ledger_backlog() + ledger_pinned() + ledger_age(), 0);
}

Test(ledger, what_a_whole_sweep_released_early_is_not_counted_again) {
    ledger_note_whole_sweep((struct load){0, 0}, 30);
    sweep_young(100, 0, 0);
    cr_assert_eq(ledger_backlog(), 70);
}
