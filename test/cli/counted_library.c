/* The shared library that counted.c calls, and that is rebuilt. */
static void *volatile kept;

void library_keep(void *pointer) {
    kept = pointer;
}
