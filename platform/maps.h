/* The process's mappings, from /proc. The parser is usable anywhere; listing is for the leader of a
 * sweep. */
#pragma once

#include "platform/region.h"

struct mapping {
    struct range range;
    uint64_t offset, inode;
    uint64_t file_system; /* the device's major number << 32 | its minor one */
    bool readable, writable, shared;
    bool file;       /* has an inode; so does all shared memory */
    bool in_memory;  /* by its name, shared memory: an absent page is a hole, or in swap */
    bool nameless;   /* in no file system that the program can see */
    bool is_segment; /* of System V */
    bool device;     /* reading may have effects; also the kernel's own pages, such as [vvar] */
    bool ring;       /* shared with the kernel: perf, io_uring, AIO, a packet socket or BPF */
    bool secret;     /* from memfd_secret: the kernel will not read it for us */
    /* Only a detailed listing knows these. A plain one assumes that the next three are true. */
    bool may_write;  /* is, or could have been, writable */
    bool has_copies; /* has private pages, in memory or in swap */
    bool has_swap;
    bool hugetlb;
};

/* Reads the line that starts a mapping. */
bool maps_parse_header(const char *line, struct mapping *mapping);

/* Takes one line of maps or smaps: a header starts a new struct mapping in the list, and any other
 * line adds to the last one. Returns 0, -EINVAL for a line that is neither, or -ENOMEM. */
long maps_parse_line(struct list *mappings, const char *line);

/* Replaces the list's content. Details cost a walk of all page tables. Returns 0 or -errno. */
long maps_list(struct list *mappings, bool detailed);

/* Finds the details of the mapping at an address. Returns 0, -ENOENT if there is none, or -errno.
 */
long maps_find(uintptr_t address, struct mapping *mapping);

/* Whether any hugetlb page is mapped; in doubt, true. */
bool maps_have_hugetlb_pages(void);
