/* Usage: filtered COMMAND...
 *
 * Runs a command under an inherited seccomp filter that answers as Docker's default profile does,
 * with default capabilities, for the calls that an allocator or a server might try. It allows every
 * other call, so it is no sandbox. Linked statically: a preloaded library must not see the filter
 * being installed, as it would not in a container. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL_WITH(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ANSWER(call, error) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), FAIL_WITH(error)
#define REFUSE(call) ANSWER(call, EPERM)

enum {
    NAMESPACES = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |
                 CLONE_NEWPID | CLONE_NEWNET
};

static struct sock_filter rules[] = {
    LOAD(nr),
    /* Not in the profile at all. */
    REFUSE(userfaultfd),
    REFUSE(io_uring_setup),
    REFUSE(io_uring_enter),
    REFUSE(io_uring_register),
    REFUSE(migrate_pages),
    REFUSE(move_pages),
    REFUSE(add_key),
    REFUSE(keyctl),
    REFUSE(request_key),
    /* Only with CAP_SYS_PTRACE. */
    REFUSE(kcmp),
    REFUSE(pidfd_getfd),
    REFUSE(process_madvise),
    /* Only with CAP_SYS_NICE. */
    REFUSE(get_mempolicy),
    REFUSE(set_mempolicy),
    REFUSE(mbind),
    /* Only with CAP_SYS_ADMIN, or a part of it. */
    REFUSE(bpf),
    REFUSE(perf_event_open),
    REFUSE(fanotify_init),
    REFUSE(mount),
    REFUSE(umount2),
    REFUSE(setns),
    REFUSE(unshare),
    /* A filter cannot read clone3's flags; this error makes glibc fall back on clone. */
    ANSWER(clone3, ENOSYS),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
    LOAD(args[0]),
    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, NAMESPACES, 0, 1),
    FAIL_WITH(EPERM),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

int main(int count, char **words) {
    if (count < 2) {
        fputs("usage: filtered COMMAND...\n", stderr);
        return 2;
    }
    struct sock_fprog program = {.len = sizeof rules / sizeof *rules, .filter = rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) != 0) {
        perror("cannot install the filter");
        return 126;
    }
    execvp(words[1], words + 1);
    perror(words[1]);
    return 127;
}
