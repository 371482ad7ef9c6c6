// For `minesweeper cc`: each case has a library follow a dangling pointer. "clean" passes dangling
// pointers that are not followed, and live ones to the same functions.
#include <cassert>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <list>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

extern "C" size_t plain_length(const char *text);

namespace {
volatile size_t none, sink;

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDelete,clang-analyzer-unix.Malloc)
template <typename T> T *freed(T *object) {
    T *volatile hidden = object;
    delete hidden;
    return hidden;
}

void follow_nothing(char *text) {
    char line[64];
    snprintf(line, sizeof line, "%p %.*s", static_cast<void *>(text), static_cast<int>(none), text);
    snprintf(line, sizeof line, "%.0s", text);
    memcpy(line, text, none);
    std::ostringstream stream;
    stream << static_cast<void *>(text) << std::string(text, none);
    stream.write(text, static_cast<std::streamsize>(none));
    iovec empty = {text, none};
    assert(writev(1, &empty, 1) == 0 && strncmp(text, line, none) == 0);
    assert(writev(1, reinterpret_cast<iovec *>(none + 8), 1) == -1);
    std::set<char *> keys = {text};
    assert(keys.erase(text) == 1);
}

void pass_everything_through() {
    std::stringstream stream;
    stream << 2.5 << ' ' << 7 << std::endl;
    double real = 0;
    stream >> real;
    assert(real == strtod(stream.str().c_str(), nullptr) && real == 2.5);
    struct stat status = {};
    assert(fstat(open("made", O_CREAT | O_WRONLY, 0500), &status) == 0);
    assert((status.st_mode & 0777) == 0500 && realpath("made", nullptr));
    std::mutex mutex;
    std::unique_lock<std::mutex> lock(mutex);
    std::condition_variable().wait_until(lock, std::chrono::system_clock::now());
    try {
        stream.exceptions(std::ios::failbit);
        stream >> real >> real;
        abort();
    } catch (const std::ios::failure &) {
    }
}
} // namespace

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape)
#define CASE(name) if (strcmp(argv[argc - 1], name) == 0)
    char *text = freed(new char), line[8];
    std::ostringstream stream;
    std::set<int> tree = {1, 2, 3};
    std::list<int> list = {1, 2, 3};
    auto node = tree.find(2);
    auto link = list.begin();
    tree.erase(node);
    list.erase(link);
    struct stat status = {};
    iovec parts[] = {{line, 0}, {text, 1}};

    CASE("clean") {
        follow_nothing(text);
        pass_everything_through();
        return 0;
    }
    CASE("construct") sink = std::string(text, none + 30).size();
    CASE("append") sink = std::string("a").append(text, none + 1).size();
    CASE("size") sink = freed(new std::string)->size();
    CASE("hash") sink = std::hash<std::string_view>()({text, 1});
    CASE("print") stream << text;
    CASE("string") stream << *freed(new std::string);
    CASE("view") stream << std::string_view(text, 1);
    CASE("stream") * freed(new std::ostringstream) << 1;
    CASE("tree") sink = ++node == tree.end();
    CASE("list") list.insert(link, 4);
    CASE("mutex") freed(new std::mutex)->lock();
    CASE("condition") freed(new std::condition_variable)->notify_one();
    CASE("path") sink = stat(text, &status);
    CASE("vector") sink = writev(1, parts, 2);
    CASE("library") sink = plain_length(text);
    puts("not caught");
}
// NOLINTEND(clang-analyzer-cplusplus.NewDelete,clang-analyzer-unix.Malloc)
