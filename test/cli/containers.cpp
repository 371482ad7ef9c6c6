// Two unrelated dangling pointers. Unoptimised, both frees are five frames deep in the C++ library.
#include <vector>

int *volatile first_holder, *volatile second_holder;

static void read_settings() {
    std::vector<int> numbers(10);
    first_holder = numbers.data();
}

static void close_connection() {
    std::vector<int> numbers(10);
    second_holder = numbers.data();
}

int main() { // NOLINT(bugprone-exception-escape)
    read_settings();
    close_connection();
}
