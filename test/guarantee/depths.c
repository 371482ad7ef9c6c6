// Which tagged words count as pointers into a large block. Near its ends, all do. In its depths,
// only the tags that programs use do, or random data would pin every large block. The second
// argument says where the words are: heap or private.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "memory.h"
#include "victims.h"

static const size_t size = 16 * MIB, head = 64 * KIB, tail = 8 * KIB;

// Those of common doubles, the neighbours of the NaN boxes, and single bits. The low byte is never
// zero, since AArch64 ignores the top byte of an address.
static const uint16_t other_tags[VICTIMS] = {0x3fe1, 0x3ff1, 0x4001, 0xbfe1, 0x7fef, 0x8001,
                                             0xffef, 0x0001, 0x0080, 0x00ff, 0x3fff, 0x7ef0,
                                             0xfef0, 0x0ff0, 0x7f70, 0x5555};

static char *make_area(size_t bytes) {
    return strcmp(test_argument(1), "heap") == 0 ? heap_pages(bytes)
                                                 : map_memory(bytes, MAP_PRIVATE, -1);
}

static uintptr_t in_the_head(size_t victim) {
    return (head - 1) * victim / (VICTIMS - 1);
}

static uintptr_t in_the_tail(size_t victim) {
    return victim_usable_size() - tail * victim / (VICTIMS - 1);
}

// The depths are whole pages, and a block starts anywhere in its first.
static uintptr_t in_the_depths(size_t victim) {
    size_t first = head + 4 * KIB, last = victim_size() - tail - 4 * KIB;
    return first + (last - first) * victim / (VICTIMS - 1);
}

static const size_t stride = 65; // Words, so that every lane of a vector gets its turn.

static void **plant(uintptr_t (*offset)(size_t), const uint16_t *tags) {
    void **words = (void **)make_area(MIB);
    victims_create(VICTIMS);
    for (size_t i = 0; i < VICTIMS; i++)
        victim_store(i, words + i * stride, offset(i) + ((uintptr_t)tags[i] << 48));
    return words;
}

static void check_pinned(uintptr_t (*offset)(size_t), const uint16_t *tags) {
    void **words = plant(offset, tags);
    victims_expect_held();
    explicit_bzero(words, MIB);
    victims_expect_reused();
}

static void check_series_in_the_depths(uint16_t first, uint16_t step) {
    uint16_t tags[VICTIMS];
    for (size_t i = 0; i < VICTIMS; i++)
        tags[i] = (uint16_t)(first + i * step);
    check_pinned(in_the_depths, tags);
}

TEST_CASE(no_tag_in_the_depths) {
    check_series_in_the_depths(0, 0);
}

TEST_CASE(positive_nan_boxes_in_the_depths) {
    check_series_in_the_depths(0x7ff0, 1);
}

TEST_CASE(negative_nan_boxes_in_the_depths) {
    check_series_in_the_depths(0xfff0, 1);
}

#ifdef __aarch64__
#define TOP_BYTE_IS_IGNORED true
#else
#define TOP_BYTE_IS_IGNORED false
#endif

TEST_CASE(top_byte_in_the_depths) {
    if (TOP_BYTE_IS_IGNORED) {
        check_series_in_the_depths(0x0f00, 0x1000);
        return;
    }
    uint16_t tags[VICTIMS];
    for (size_t i = 0; i < VICTIMS; i++)
        tags[i] = (uint16_t)(0x0f00 + i * 0x1000);
    plant(in_the_depths, tags);
    victims_free();
    victims_expect_reused();
}

TEST_CASE(other_tags_in_the_head) {
    check_pinned(in_the_head, other_tags);
}

TEST_CASE(other_tags_in_the_tail) {
    check_pinned(in_the_tail, other_tags);
}

// Needs deep_tags=1.
TEST_CASE(other_tags_in_the_depths) {
    check_pinned(in_the_depths, other_tags);
}

TEST_CASE(other_tags_leave_the_depths_free) {
    plant(in_the_depths, other_tags);
    victims_free();
    victims_expect_reused();
}

NOINLINE static void allocate_and_free(size_t count, size_t bytes) {
    hidden_t blocks[count];
    for (size_t i = 0; i < count; i++) {
        blocks[i] = hide(malloc(bytes));
        CHECK(reveal(blocks[i]));
    }
    for (size_t i = 0; i < count; i++)
        free(reveal(blocks[i]));
}

// Were every tag to count, each block would be pinned with a probability of 86%. As it is, that is
// under 0.2%. Either way, the chance of the wrong verdict is below one in ten million.
static void check_noise(bool as_doubles) {
    const size_t blocks = 16, block_size = 256 * MIB;
    uint64_t *words = (uint64_t *)make_area(size), state = 1;
    for (size_t i = 0; i < size / sizeof *words; i++) {
        state ^= state << 13, state ^= state >> 7, state ^= state << 17;
        double fraction = (double)(state >> 11) * 0x1p-53;
        memcpy(&words[i], as_doubles ? (void *)&fraction : (void *)&state, sizeof *words);
    }
    allocate_and_free(blocks, block_size);
    sweep_now();
    size_t pinned = counter("bytes_pinned") / block_size;
    CHECK_PROTECTION(pinned < 4, "random data pins %zu of %zu blocks", pinned, blocks);
    opaque(words);
}

TEST_CASE(random_doubles) {
    check_noise(true);
}

TEST_CASE(random_bytes) {
    check_noise(false);
}
