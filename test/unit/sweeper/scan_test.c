/* Every scan kernel against one naive oracle, on the same inputs, and so against the others. */
#include "sweeper/scan.h"

#include "fixture.h"
#include "marks.h"
#include "platform/sys.h"

#include <criterion/criterion.h>
#include <sys/mman.h>

#ifdef __x86_64__
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
#define BASELINE SCAN_PORTABLE
#else
#define HAS(feature) false
#define BASELINE SCAN_NEON
#endif

enum { INPUT_PAGES = 11 };
static bool wanted[HEAP_GRANULES], expected[HEAP_GRANULES], marked[HEAP_GRANULES];

static void want_random_granules(void) {
    static uint64_t objects[HEAP_GRANULES / 64];
    for (size_t i = 0; i < HEAP_GRANULES; i++) {
        wanted[i] = i == 0 || i == HEAP_GRANULES - 1 || fixture_random() % 4 != 0;
        objects[i / 64] |= (uint64_t)wanted[i] << i % 64;
    }
    shadow_want_objects(0, HEAP_SIZE, GRANULE, objects);
}

/* About `density` words in 16 are heap pointers, tagged or not, or only just miss the heap. */
static uint64_t random_word(unsigned density) {
    uint64_t pointer = HEAP_BASE + fixture_random() % HEAP_SIZE;
    const uint64_t near[] = {
        pointer,   pointer,       pointer | fixture_random() << 48, pointer + ((uint64_t)1 << 32),
        HEAP_BASE, HEAP_BASE - 1, HEAP_BASE + HEAP_SIZE - 1,        HEAP_BASE + HEAP_SIZE};
    const uint64_t far[] = {0, UINT64_MAX, (uint64_t)1 << 63, fixture_random()};
    uint64_t choice = fixture_random();
    return fixture_random() % 16 < density ? near[choice % COUNT_OF(near)]
                                           : far[choice % COUNT_OF(far)];
}

static void oracle(const char *bytes, size_t size, size_t step) {
    memset(expected, 0, sizeof expected);
    for (size_t at = 0; at + 8 <= size; at += step) {
        uint64_t address = 0;
        memcpy(&address, bytes + at, 6);
        if (address >= HEAP_BASE && address < HEAP_BASE + HEAP_SIZE)
            expected[(address - HEAP_BASE) / 16] = wanted[(address - HEAP_BASE) / 16];
    }
}

/* The input ends at an inaccessible page, so reading too far is fatal. */
static size_t compare(char *end, size_t size, unsigned density, bool unaligned) {
    char *start = end - size;
    for (size_t at = 0; at + 8 <= size; at += 8 + (unaligned ? fixture_random() % 3 : 0)) {
        uint64_t word = random_word(density);
        memcpy(start + at, &word, sizeof word);
    }
    oracle(start, size, unaligned ? 1 : 8);
    scan_memory(start, size);
    size_t count = marks_take(marked);
    cr_assert_arr_eq(marked, expected, sizeof marked, "size %zu, density %u", size, density);
    return count;
}

static void check_kernel(enum scan_kernel kernel, bool supported) {
    cr_assert_eq(scan_select(kernel, false) == kernel, supported);
    if (!supported)
        cr_skip_test("this CPU lacks the kernel");
    marks_set_up();
    want_random_granules();
    struct range guard =
        fixture_slice(fixture_pages(INPUT_PAGES + 1), INPUT_PAGES, INPUT_PAGES + 1);
    cr_assert_eq(sys_protect(guard, PROT_NONE), 0);
    for (int unaligned = 0; unaligned < 2; unaligned++) {
        scan_select(kernel, unaligned);
        size_t total = 0;
        /* Each length of tail, at each misalignment. */
        for (size_t words = 0; words < 80; words++)
            total += compare((char *)guard.start, words * 8 + words % 7, 12, unaligned);
        for (unsigned density = 0; density <= 16; density++)
            total += compare((char *)guard.start, INPUT_PAGES * PAGE, density, unaligned);
        cr_assert_gt(total, 1000);
    }
}

static void note_mark(void *sum, size_t offset) {
    *(size_t *)sum += offset;
}

/* A kernel may count in fewer bits than a large heap needs. */
Test(scan, reaches_all_of_a_large_heap) {
    const size_t size = 130 * GIB + PAGE, targets[] = {PAGE, 64 * GIB + 2 * PAGE, size - PAGE};
    uint64_t words[16] = {HEAP_BASE + size, HEAP_BASE + 64 * GIB + 3 * PAGE};
    fixture_regions();
    shadow_create(HEAP_BASE, size);
    cr_assert(shadow_grow(size));
    shadow_reset(size);
    for (enum scan_kernel kernel = SCAN_PORTABLE; kernel < SCAN_KERNEL_COUNT; kernel++) {
        scan_select(kernel, false);
        size_t sum = 0;
        shadow_want_pages(3 * PAGE, PAGE, true);
        for (size_t i = 0; i < COUNT_OF(targets); i++) {
            shadow_want_pages(targets[i], PAGE, true);
            words[2 + i] = HEAP_BASE + targets[i];
        }
        scan_memory(words, sizeof words);
        for (size_t block = 0; block < shadow_block_count(); block++)
            shadow_drain(block, note_mark, &sum);
        cr_assert_eq(sum, targets[0] + targets[1] + targets[2], "%s", scan_kernel_names[kernel]);
    }
}

/* Each kernel has a suite, and a ctest entry, of its own, which can show as skipped. */
Test(scan, portable) {
    check_kernel(SCAN_PORTABLE, true);
}

Test(scan_avx2, matches_the_oracle) {
    check_kernel(SCAN_AVX2, HAS("avx2"));
}

Test(scan_avx512, matches_the_oracle) {
    check_kernel(SCAN_AVX512, HAS("avx512f"));
}

Test(scan_neon, matches_the_oracle) {
    check_kernel(SCAN_NEON, BASELINE == SCAN_NEON);
}

Test(scan, auto_picks_the_widest_kernel) {
    enum scan_kernel narrow = HAS("avx2") ? SCAN_AVX2 : BASELINE;
    cr_assert_eq(scan_select(SCAN_AUTO, false), HAS("avx512f") ? SCAN_AVX512 : narrow);
}
