/* Runs a seccomp filter as the kernel would. Usable anywhere. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>

/* Returns the filter's SECCOMP_RET_ value. A malformed filter kills. */
uint32_t bpf_run(const struct sock_filter *code, unsigned length, const struct seccomp_data *call);
