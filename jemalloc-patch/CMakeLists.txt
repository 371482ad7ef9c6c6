# Gets jemalloc 5.3.0 and builds it twice: patched, for the product, and stock, as the baseline
# that tests and benchmarks compare with.

set(JEMALLOC_TARBALL "" CACHE FILEPATH "jemalloc 5.3.0's release tarball; downloaded if empty")
option(JEMALLOC_DEBUG "Build jemalloc with its assertions on" OFF)

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(tarball ${PROJECT_BINARY_DIR}/jemalloc-5.3.0.tar.bz2)
add_custom_command(OUTPUT ${tarball}
    COMMAND ${here}/fetch.sh ${tarball} ${JEMALLOC_TARBALL}
    COMMENT "Getting jemalloc 5.3.0" VERBATIM)
add_custom_target(ms_jemalloc_tarball DEPENDS ${tarball})

# jemalloc would otherwise take its page size from the machine that builds it.
set(configure_options CC=${CMAKE_C_COMPILER} --with-lg-page=12 --with-lg-hugepage=21)
if(CMAKE_CROSSCOMPILING)
    list(APPEND configure_options --host=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
endif()

file(GLOB patches CONFIGURE_DEPENDS *.patch)
set(patched ${PROJECT_BINARY_DIR}/lib/jemalloc.so)
set(folder ${PROJECT_BINARY_DIR}/jemalloc)
add_custom_command(OUTPUT ${patched}
    COMMAND ${here}/build.sh patched ${tarball} ${folder} ${patched} ${configure_options}
            $<IF:$<BOOL:${JEMALLOC_DEBUG}>,--enable-debug,--disable-debug>
    DEPENDS ms_jemalloc_tarball ${patches} build.sh
    COMMENT "Building the patched jemalloc" VERBATIM)
add_custom_target(ms_jemalloc_patched DEPENDS ${patched})

add_library(ms_jemalloc_file SHARED IMPORTED GLOBAL)
set_target_properties(ms_jemalloc_file PROPERTIES IMPORTED_LOCATION ${patched} IMPORTED_SONAME jemalloc.so)
add_library(ms_jemalloc INTERFACE)
add_dependencies(ms_jemalloc ms_jemalloc_patched)
target_link_libraries(ms_jemalloc INTERFACE ms_jemalloc_file)
target_include_directories(ms_jemalloc SYSTEM INTERFACE ${folder}/obj/include ${folder}/src/include)

if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()
# Only the baseline has jemalloc's own new and delete.
enable_language(CXX)
add_custom_command(OUTPUT ${MINESWEEPER_BASELINE}
    COMMAND ${here}/build.sh stock ${tarball} ${PROJECT_BINARY_DIR}/baseline ${MINESWEEPER_BASELINE}
            ${configure_options} CXX=${CMAKE_CXX_COMPILER}
    DEPENDS ms_jemalloc_tarball build.sh
    COMMENT "Building stock jemalloc" VERBATIM)
add_custom_target(baseline DEPENDS ${MINESWEEPER_BASELINE})
