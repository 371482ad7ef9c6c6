# minesweeper-symbolize is a program of its own, so that nothing else needs its libraries.
find_path(DW_HEADERS elfutils/libdw.h)
find_path(JSON_HEADERS json-c/json.h)
find_library(DW_LIBRARY dw)
find_library(ELF_LIBRARY elf)
find_library(JSON_LIBRARY json-c)
if(NOT (DW_HEADERS AND JSON_HEADERS AND DW_LIBRARY AND ELF_LIBRARY AND JSON_LIBRARY))
    message(STATUS "Reports will have no source lines: that needs libdw-dev and libjson-c-dev")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(minesweeper_symbolize ${sources} ../cli.c)
target_include_directories(minesweeper_symbolize SYSTEM PRIVATE ${DW_HEADERS} ${JSON_HEADERS})
target_link_libraries(minesweeper_symbolize
    PRIVATE ms_options ms_base ${DW_LIBRARY} ${ELF_LIBRARY} ${JSON_LIBRARY} ${CMAKE_DL_LIBS})
target_compile_options(minesweeper_symbolize PRIVATE -Wp,-D_FORTIFY_SOURCE=2)
set_target_properties(minesweeper_symbolize PROPERTIES
    OUTPUT_NAME minesweeper-symbolize RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(minesweeper minesweeper_symbolize)
install(TARGETS minesweeper_symbolize DESTINATION ${CMAKE_INSTALL_LIBDIR}/minesweeper)
