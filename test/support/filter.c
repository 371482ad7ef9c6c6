// Builds and installs seccomp filters.
#include "filter.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void filter_load(enum route route, const struct sock_fprog *program) {
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (route == BY_PRCTL)
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program) == 0);
    else
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                      route == BY_SYSCALL ? 0 : SECCOMP_FILTER_FLAG_TSYNC, program) == 0);
}

void filter_install(enum route route, const int *calls, size_t count, uint32_t listed,
                    uint32_t others) {
    struct sock_filter code[128] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    struct sock_fprog program = {1, code};
    for (size_t i = 0; i < count; i++) {
        code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], 0, 1);
        code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, listed);
    }
    code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET, others);
    filter_load(route, &program);
}

void filter_forbid(enum route route, int call, uint32_t verdict) {
    filter_install(route, &call, 1, verdict, SECCOMP_RET_ALLOW);
}

void filter_check_thread(const char *folder) {
    static const char key[] = "\nSeccomp_filters:";
    char path[128], text[8192] = "";
    snprintf(path, sizeof path, "%s/status", folder);
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return;
    const char *field = read(fd, text, sizeof text - 1) > 0 ? strstr(text, key) : NULL;
    close(fd);
    // A thread gives its filters up as it ends, after its memory.
    if (field && strstr(text, "\nVmSize:"))
        CHECK_CMP(strtol(field + strlen(key), NULL, 10), ==, status_field("Seccomp_filters"));
}
