file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER sources EXCLUDE REGEX "^(x86_64|aarch64)")
add_library(ms_platform STATIC ${sources} ${CMAKE_SYSTEM_PROCESSOR}.c
    ${CMAKE_SYSTEM_PROCESSOR}_signal.c ${CMAKE_SYSTEM_PROCESSOR}_crash.c
    ${CMAKE_SYSTEM_PROCESSOR}_instruction.c)
target_link_libraries(ms_platform PRIVATE ms_options)
# The compiler must not turn these functions' loops into calls of themselves.
set_source_files_properties(strings.c PROPERTIES COMPILE_OPTIONS
    "-fno-builtin;$<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>")
