// A library that stands in front of every function that the product or its jemalloc imports, as
// any other preloaded library might. It ends the process with TEST_UNPROTECTED if a worker calls
// one.
#pragma once

// Until the next call, gives `listener` the name of each function that is called. Weak, since
// programs do not link the library.
__attribute__((weak)) void interposer_listen(void (*listener)(const char *name));
