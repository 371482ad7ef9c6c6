/* The systemd unit that a process is in, by its control group. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Adds ".service" if the name has no suffix. What cannot be a unit's name fails the command. */
const char *unit_full_name(const char *word);

/* The system's service or scope, or "". What a user's manager or a container runs is in theirs. */
void unit_of(int pid, char unit[NAME_MAX + 1]);

/* A template, such as getty@.service, matches all its instances. */
bool unit_matches(const char *wanted, const char *unit);

/* Leaves a name that does not come and go: a template for its instance, and "" for a scope or for
 * a service that systemd-run has named. */
void unit_generalize(char unit[NAME_MAX + 1]);
