/* Messages and the statistics file. */
#include "lib/base/report.h"

#include "fixture.h"
#include "lib/base/options.h"
#include "lib/base/stats.h"
#include "lib/base/stats_file.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Returns what the function writes to standard error. */
static const char *output_of(void (*function)(void)) {
    static char text[4096];
    int saved = dup(STDERR_FILENO), file = open(fixture_file("", 0), O_RDWR);
    dup2(file, STDERR_FILENO);
    function();
    dup2(saved, STDERR_FILENO);
    cr_assert_geq(pread(file, memset(text, 0, sizeof text), sizeof text - 1, 0), 0);
    return text;
}

static void report_too_much(void) {
    static char word[2000];
    report_line("%s", (char *)memset(word, 'x', sizeof word - 1));
}

Test(report, a_long_message_is_still_one_line) {
    const char *text = output_of(report_too_much);
    cr_assert_eq(strstr(text, "minesweeper: xxx"), text);
    cr_assert_eq(strchr(text, '\n'), text + strlen(text) - 1);
}

static void report_odd_name(void) {
    report_line("%s", "a\nb\033[2J\"\xff\xc2\x9b\xc3\xa9");
}

Test(report, names_stay_text_in_both_formats) {
    cr_assert_str_eq(output_of(report_odd_name),
                     "minesweeper: a\\x0ab\\x1b[2J\"\\xff\\xc2\\x9b\xc3\xa9\n");
    options.log_format = LOG_JSON;
    cr_assert(strstr(output_of(report_odd_name),
                     ",\"message\":\"a\\u000ab\\u001b[2J\\u0022\\ufffd\xc2\x9b\xc3\xa9\"}\n"));
}

static void report_escapes_only(void) {
    static char word[2000];
    stats_note(FACT_program, memset(word, '\n', sizeof word - 1));
    report_line("%s", word);
}

Test(report, json_that_is_cut_short_is_still_closed) {
    options.log_format = LOG_JSON;
    const char *text = output_of(report_escapes_only);
    cr_assert(strstr(text, "\\u000a\",\"message\":\"\\u000a"));
    cr_assert_str_eq(strrchr(text, '\\'), "\\u000a\"}\n");
}

Test(report, failed_sweeps_warn_once) {
    cr_assert_str_empty(output_of(report_pending));
    report_failed_sweep((struct failure){"no luck", EPERM});
    cr_assert(strstr(output_of(report_pending), "sweep failed: no luck (EPERM)"));
    report_failed_sweep((struct failure){"no luck", EPERM});
    cr_assert_str_empty(output_of(report_pending));
}

static void *count_sweeps(void *unused) {
    for (int i = 0; i < 1000; i++)
        stats_add(stats_find("sweeps"), 1);
    return unused;
}

Test(report, statistics_hold_the_counts_of_all_threads) {
    cr_assert_eq(stats_find("sweep"), STAT_COUNT);
    fixture_on_threads(4, count_sweeps, NULL);
    memcpy(options.stats, "/dev/stderr", sizeof "/dev/stderr");
    const char *json = output_of(stats_file_write);
    cr_assert(strstr(json, "\"format\": \"minesweeper-stats\","));
    cr_assert(strstr(json, "\"sweeps\": 4000,"));
}
