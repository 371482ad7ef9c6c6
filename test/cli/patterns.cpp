// Shapes of real use-after-free bugs in C++; see patterns.h.
#include "patterns.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace {
struct Reader {
    std::string document;
    const char *error = nullptr;

    NOINLINE void parse() {
        std::string local;
        std::string &text = fixed ? document : local;
        text.assign(60, 7);
        error = &text[40];
    }
};

struct File {
    std::vector<char> contents = std::vector<char>(60, 7);

    NOINLINE std::string_view read(char *scratch) const {
        return {fixed ? static_cast<char *>(memcpy(scratch, &contents[40], 8)) : &contents[40], 8};
    }
    NOINLINE void overwrite() {
        contents = std::vector<char>(1000);
    }
};

struct Slot {
    long value = 7;
    std::shared_ptr<Slot> self;

    NOINLINE long disconnect() {
        self.reset();
        other_work();
        return value;
    }
};

// A member points into a local string, and is used after the function has returned.
long outlived_local() {
    Reader reader;
    reader.parse();
    other_work();
    return *reader.error;
}

// A method drops the last reference to its own object, and carries on.
long deleted_itself() {
    auto *slot = new Slot;
    slot->self.reset(slot);
    std::shared_ptr<Slot> keeper = fixed ? slot->self : nullptr;
    return slot->disconnect();
}

// A view of an object's storage outlives a write to the object.
long stale_view() {
    File file;
    char scratch[8];
    std::string_view view = file.read(scratch);
    file.overwrite();
    other_work();
    return view[0];
}
} // namespace

int main(int argc, char **argv) {
    static const pattern patterns[] = {
        {"outlived_local", outlived_local},
        {"deleted_itself", deleted_itself},
        {"stale_view", stale_view},
    };
    return run_pattern(patterns, COUNT(patterns), argc, argv);
}
