add_library(ms_platform STATIC
    bpf.c elf.c file.c limits.c lock.c maps.c mounts.c pagemap.c region.c
    probe.c sandbox.c scheduling.c strings.c symbols.c sys.c syscall.c tasks.c
    text.c thread.c ${CMAKE_SYSTEM_PROCESSOR}.c)
target_link_libraries(ms_platform PRIVATE ms_options)
# The compiler must not turn these functions' loops into calls of themselves.
set_source_files_properties(strings.c PROPERTIES COMPILE_OPTIONS
    "-fno-builtin;$<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>")
