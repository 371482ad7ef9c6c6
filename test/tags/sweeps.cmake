# Runs one workload without tags and with them. COMMAND is a list, with | for its semicolons.

string(REPLACE "|" ";" command "${COMMAND}")
foreach(tags off sync)
  set(ENV{MINESWEEPER_OPTIONS} tags=${tags},partial=0,background=0,max_threshold=15,min_quarantine=512K)
  execute_process(COMMAND ${command} OUTPUT_VARIABLE ${tags} OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
endforeach()
message(STATUS "sweeps: ${off} without tags, ${sync} with")
math(EXPR limit "${off} / 10")
if(sync LESS 1 OR sync GREATER limit)
  message(FATAL_ERROR "expected from 1 to ${limit} sweeps with tags")
endif()
