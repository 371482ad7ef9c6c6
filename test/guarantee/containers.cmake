# Pointers that ordinary code moves. The control is the mode that makes one pass beside the program.

enable_language(CXX)

add_library(guarantee_rounds STATIC movers.cpp round.cpp)
target_link_libraries(guarantee_rounds PUBLIC guarantee_support)
set_target_properties(guarantee_rounds PROPERTIES CXX_STANDARD 17)
minesweeper_test_program(guarantee_containers containers.cpp)
target_link_libraries(guarantee_containers PRIVATE guarantee_rounds)

# Under an emulator no pass is short enough to be exact.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# moved(CASE MODE OPTIONS ARGS ... [CONTROLLED])
function(moved case mode options)
  set(pace threshold=1,max_threshold=1)
  list(TRANSFORM ARGN REPLACE "^CONTROLLED$" "CONTROL_OPTIONS;mode=concurrent,${pace},${options}")
  minesweeper_test_cases(guarantee_containers CASES ${case} MODES ${mode} MESSAGES 0
    OPTIONS ${pace},${options} ${ARGN})
endfunction()

set(copy_then_free grow rehash queue)
set(in_place sort memmove swap mremap registers)
foreach(way IN LISTS copy_then_free in_place)
  moved(one_thread auto tracking=auto ARGS ${way} small CONTROLLED)
  moved(one_thread auto tracking=rescan ARGS ${way} led)
  moved(one_thread auto tracking=userfaultfd,helpers=0 ARGS ${way} large)
endforeach()
foreach(way IN LISTS copy_then_free)
  moved(two_threads auto tracking=rescan ARGS ${way} CONTROLLED)
  moved(two_threads auto tracking=userfaultfd ARGS ${way} VARIANT tracked)
endforeach()
foreach(way IN LISTS in_place)
  moved(two_threads strict ${patient} ARGS ${way} CONTROLLED)
endforeach()

moved(signal_handler auto tracking=auto ARGS swap small CONTROLLED)
moved(signal_handler auto tracking=rescan ARGS swap led)
moved(signal_handler auto tracking=rescan ARGS swap forked CONTROLLED)
foreach(way swap mremap)
  moved(signal_handler auto tracking=userfaultfd ARGS ${way} large CONTROLLED)
endforeach()
