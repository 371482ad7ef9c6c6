// Pointers in pages that are out in swap when the sweep starts. Skipped on a system without swap.
#include <sys/mman.h>

#include "memory.h"
#include "victims.h"

static const size_t size = 256 * KIB;

static void check_swapped(char *page, int protection) {
    victims_plant(page);
    victims_free();
    sweep_now(); // Ends any sweep that freeing began, which would bring the page back.
    protect(page, page_size(), protection);
    swap_out(page);
    victims_expect_held();
    protect(page, page_size(), PROT_READ | PROT_WRITE);
    victims_erase(page);
    swap_out(page);
    victims_expect_reused();
}

TEST_CASE(heap) {
    check_swapped(heap_pages(size), PROT_READ | PROT_WRITE);
}

TEST_CASE(private) {
    check_swapped(map_memory(size, MAP_PRIVATE, -1), PROT_READ | PROT_WRITE);
}

TEST_CASE(shared) {
    check_swapped(map_memory(size, MAP_SHARED, -1), PROT_READ | PROT_WRITE);
}

TEST_CASE(inaccessible) {
    check_swapped(map_memory(size, MAP_PRIVATE, -1), PROT_NONE);
}
