// Seccomp filters that judge a system call by its number.
#pragma once

#include "support.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

enum route { BY_PRCTL, BY_SYSCALL, BY_SYSCALL_FOR_ALL_THREADS };

void filter_load(enum route route, const struct sock_fprog *program);
// The listed calls get one verdict and the rest the other.
void filter_install(enum route route, const int *calls, size_t count, uint32_t listed,
                    uint32_t others);
void filter_forbid(enum route route, int call, uint32_t verdict);
// Fails unless the thread with this /proc folder has as many filters as the caller, or has ended.
void filter_check_thread(const char *folder);
