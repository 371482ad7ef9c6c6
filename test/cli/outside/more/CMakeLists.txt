# One program that gets MineSweeper through a library and has a run path of its own, and one that
# does not use it.
file(CONFIGURE OUTPUT main.c CONTENT "int main(void) { return 0; }\n")

add_library(everything STATIC ../outside.c)
add_library(Outside::everything ALIAS everything)
target_link_libraries(everything PRIVATE MineSweeper::minesweeper)

file(CONFIGURE OUTPUT empty.c CONTENT "int empty;\n")
add_executable(indirect ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
target_link_libraries(indirect PRIVATE Outside::everything)
set_target_properties(indirect PROPERTIES INSTALL_RPATH /its/own)

add_executable(unrelated ${CMAKE_CURRENT_BINARY_DIR}/main.c)
install(TARGETS indirect unrelated)
