# A project of somebody else's. It takes MineSweeper from MINESWEEPER_URL, or else finds it installed.
cmake_minimum_required(VERSION 3.21)
project(Outside C)

if(MINESWEEPER_URL)
  include(FetchContent)
  FetchContent_Declare(MineSweeper GIT_REPOSITORY ${MINESWEEPER_URL} GIT_TAG ${MINESWEEPER_TAG})
  FetchContent_MakeAvailable(MineSweeper)
else()
  find_package(MineSweeper 0.1 REQUIRED)
endif()

add_executable(outside outside.c)
target_link_libraries(outside PRIVATE MineSweeper::minesweeper)
install(TARGETS outside)
install(TARGETS outside DESTINATION libexec/outside)
add_subdirectory(more)
