# What programs built by `minesweeper cc` link, besides minesweeper.so, and the headers they get.

file(GLOB sources CONFIGURE_DEPENDS *.c)
set(versions ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
add_library(minesweeper_check SHARED ${sources})
target_link_libraries(minesweeper_check PRIVATE ms_options minesweeper)
target_compile_options(minesweeper_check PRIVATE -fno-builtin)
target_link_options(minesweeper_check PRIVATE LINKER:--no-as-needed,--version-script=${versions})
set_target_properties(minesweeper_check PROPERTIES LINK_DEPENDS ${versions})
minesweeper_shared_library(minesweeper_check minesweeper-check ${PROJECT_BINARY_DIR}/lib)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/cc ${PROJECT_BINARY_DIR}/lib/cc SYMBOLIC)
