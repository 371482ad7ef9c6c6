/* The doctor's test, which runs in a copy of the command that has the library preloaded. */
#pragma once

#include <stdbool.h>

/* Prints one line, and returns an exit status. The line says what went wrong or, separated by tabs,
 * the facts that `enum self_test_fact` lists. Young sweeps are tested in a forked child. */
int self_test_run(bool young);

enum self_test_fact { USED_KERNEL, USED_TRACKING, USED_EVIDENCE, EVIDENCE_LIMIT };
