// A correct program for `minesweeper cc --count`. Its threads free objects that others may still
// point to, and stop if one of those has come to hold anything but zeros. The rest is everyday C++.
#include <atomic>
#include <cassert>
#include <csignal>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <sys/time.h>
#include <thread>
#include <vector>

namespace {

struct Node {
    unsigned long serial;
    Node *next;
};

// A pointer, which may dangle, and the serial number that it was taken for.
struct Reference {
    Node *node;
    unsigned long serial;
    bool owns;
};

std::mutex mutex;
std::vector<Reference> references(512);
unsigned long serials;

void check(const Reference &reference) {
    unsigned long found = reference.node ? *(volatile unsigned long *)&reference.node->serial : 0;
    if (found != reference.serial && found != 0)
        _Exit(3);
}

void step(unsigned &seed) {
    std::lock_guard<std::mutex> guard(mutex);
    Reference &first = references[rand_r(&seed) % references.size()];
    Reference &second = references[rand_r(&seed) % references.size()];
    check(first);
    if (first.owns) {
        first.owns = false;
        free(first.node);
    } else if (rand_r(&seed) % 2) {
        first = {second.node, second.serial, false};
    } else {
        size_t size = rand_r(&seed) % 64 ? 16 + rand_r(&seed) % 200 : 1 << rand_r(&seed) % 14 << 4;
        auto *node = static_cast<Node *>(malloc(size));
        *node = {++serials, second.node};
        first = {node, serials, true};
    }
}

std::atomic<Node *> mailbox;
Node *volatile seen_by_handler;

void on_tick(int) {
    seen_by_handler = mailbox.load();
}

void work(unsigned seed, int rounds) {
    for (int i = 0; i < rounds; i++) {
        step(seed);
        Node *letter = mailbox.exchange(new Node{1, nullptr});
        assert(!letter || letter->serial == 1);
        delete letter;
    }
}

__attribute__((noinline)) void fail(int depth) {
    auto numbers = std::make_unique<std::vector<int>>(100, depth);
    if (!depth)
        throw std::runtime_error(std::string(100, 'x'));
    fail(numbers->back() - 1);
}

void use_the_library() {
    std::map<std::string, std::shared_ptr<std::string>> names;
    for (int i = 0; i < 3000; i++) {
        std::string name = std::to_string(i % 100) + std::string(30, '-');
        assert(!names[name] || *names[name] == name);
        names[name] = std::make_shared<std::string>(name);
        try {
            fail(i % 4);
        } catch (const std::runtime_error &error) {
            assert(error.what() == std::string(100, 'x'));
        }
    }
}

} // namespace

int main(int, char **words) {
    int rounds = atoi(words[2]);
    signal(SIGALRM, on_tick);
    itimerval often = {{0, 500}, {0, 500}};
    setitimer(ITIMER_REAL, &often, nullptr);
    std::vector<std::thread> threads(atoi(words[1]));
    for (size_t i = 0; i < threads.size(); i++)
        threads[i] = std::thread(work, i + 1, rounds);
    work(0, rounds);
    for (std::thread &thread : threads)
        thread.join();
    use_the_library();
}
