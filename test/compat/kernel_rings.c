// Memory that the kernel shares with a program. Some of it cannot be read as other mappings can,
// and sweeps must succeed all the same. What the kernel refuses is skipped.
#include "compat.h"

#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <linux/if_packet.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static int granted(long result, const char *what) {
    if (result < 0)
        SKIP("the kernel refuses %s", what);
    return (int)result;
}

static void map_ring(int fd, size_t size, int protection, off_t offset) {
    if (mmap(NULL, size, protection, MAP_SHARED, fd, offset) == MAP_FAILED)
        SKIP("the kernel refuses the mapping");
}

static void check_sweeps_succeed(void) {
    static void *volatile place;
    check_still_dangling(leave_dangling((void *)&place));
    check_sweeps_continue();
    if (preloaded())
        CHECK_CMP(counter("sweeps_failed"), ==, 0);
}

// The mapping outlives the descriptor.
static void check_open_and_closed(int fd) {
    check_sweeps_succeed();
    CHECK(close(fd) == 0);
    check_sweeps_succeed();
}

static void check_perf(size_t pages, int protection) {
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_PAGE_FAULTS,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    int fd = granted(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0), "perf events");
    map_ring(fd, pages * page_size(), protection, 0);
    check_open_and_closed(fd);
}

TEST_CASE(perf_page) {
    check_perf(1, PROT_READ);
}

TEST_CASE(perf_ring) {
    check_perf(1 + 8, READ_WRITE);
}

TEST_CASE(perf_ring_that_overwrites) {
    check_perf(1 + 8, PROT_READ);
}

TEST_CASE(io_uring) {
    struct io_uring_params ring = {0};
    int fd = granted(syscall(SYS_io_uring_setup, 256, &ring), "io_uring");
    map_ring(fd, ring.sq_off.array + ring.sq_entries * sizeof(uint32_t), READ_WRITE,
             IORING_OFF_SQ_RING);
    map_ring(fd, ring.cq_off.cqes + ring.cq_entries * sizeof(struct io_uring_cqe), READ_WRITE,
             IORING_OFF_CQ_RING);
    map_ring(fd, ring.sq_entries * sizeof(struct io_uring_sqe), READ_WRITE, IORING_OFF_SQES);
    check_open_and_closed(fd);
}

TEST_CASE(aio) {
    aio_context_t context = 0;
    granted(syscall(SYS_io_setup, 256, &context), "AIO");
    check_sweeps_succeed();
}

// With protocol 0 and no address, the socket receives nothing.
TEST_CASE(packet_ring) {
    int fd = granted(socket(AF_PACKET, SOCK_RAW, 0), "packet sockets");
    struct tpacket_req ring = {.tp_block_size = 64 * KIB,
                               .tp_block_nr = 4,
                               .tp_frame_size = 2 * KIB,
                               .tp_frame_nr = 4 * 32};
    granted(setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring), "packet rings");
    map_ring(fd, (size_t)ring.tp_block_size * ring.tp_block_nr, READ_WRITE, 0);
    check_open_and_closed(fd);
}

static int create_map(const union bpf_attr *map) {
    return granted(syscall(SYS_bpf, BPF_MAP_CREATE, map, sizeof *map), "BPF maps");
}

TEST_CASE(bpf_array) {
    static const union bpf_attr array = {.map_type = BPF_MAP_TYPE_ARRAY,
                                         .key_size = 4,
                                         .value_size = KIB,
                                         .max_entries = 128,
                                         .map_flags = BPF_F_MMAPABLE};
    int fd = create_map(&array);
    map_ring(fd, (size_t)array.value_size * array.max_entries, READ_WRITE, 0);
    check_open_and_closed(fd);
}

// The consumer's page, and then the producer's with the data twice over.
TEST_CASE(bpf_ring) {
    static const union bpf_attr ring = {.map_type = BPF_MAP_TYPE_RINGBUF, .max_entries = 64 * KIB};
    int fd = create_map(&ring);
    map_ring(fd, page_size(), READ_WRITE, 0);
    map_ring(fd, page_size() + 2 * (size_t)ring.max_entries, PROT_READ, (off_t)page_size());
    check_open_and_closed(fd);
}
