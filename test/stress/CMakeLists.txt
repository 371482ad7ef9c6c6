# Short runs of fixed work. The scripts `soak` and `scaling` make the long and the timed ones.

minesweeper_workload_program(stress_soak soak.c)
minesweeper_workload_program(stress_scale scale.c)

# Over so few rounds, an adaptive threshold would make the resident size follow the machine's load.
minesweeper_test_cases(stress_soak CASES rounds ARGS 12 1 MODES plain auto strict CONTROL
  OPTIONS max_threshold=15)
minesweeper_test_cases(stress_soak CASES rounds ARGS 4 2 VARIANT frequent MODES auto strict
  OPTIONS threshold=5,max_threshold=5,min_quarantine=512K)
minesweeper_test_cases(stress_scale CASES replace ARGS 32 64 128 MODES auto concurrent strict
  MESSAGES 0)

# Only the script `misses` runs this.
enable_language(CXX)
minesweeper_test_program(stress_misses misses.cpp)
target_link_libraries(stress_misses PRIVATE guarantee_rounds)
