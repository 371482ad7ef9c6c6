# What programs built by `minesweeper cc` link, besides minesweeper.so.

add_library(minesweeper_check SHARED callbacks.c functions.c start.c)
target_link_libraries(minesweeper_check PRIVATE ms_options minesweeper)
target_compile_options(minesweeper_check PRIVATE -fno-builtin)
target_link_options(minesweeper_check PRIVATE LINKER:--no-as-needed)
minesweeper_shared_library(minesweeper_check minesweeper-check ${PROJECT_BINARY_DIR}/lib)
