# The guarantee under young sweeps, with each kind of evidence, and what those sweeps may cost.

foreach(program aliases costs evidence given_up kept_plan kernel_writes model routine)
  minesweeper_test_program(guarantee_${program} ${program}.c)
  target_link_libraries(guarantee_${program} PRIVATE guarantee_support)
endforeach()
target_compile_definitions(guarantee_kept_plan PRIVATE
  LATE_LIBRARY="$<TARGET_FILE:guarantee_late>")
add_dependencies(guarantee_kept_plan guarantee_late)

set(tracked young-soft-dirty young-userfaultfd)
set(with_evidence young-fork ${tracked})
set(every_kind young-none ${with_evidence})
# Helpers read the same plan, so only the random test is repeated with them.
set(once MESSAGES 0 OPTIONS helpers=0)
set(young MODES ${every_kind} ${once})
set(outlasting ENV TEST_OUTLASTS_YOUNG_SWEEPS=1)

# The cases of whole sweeps. Those about registers and moving pointers need strict mode, and those
# about unaligned pointers an option, with which no sweep is young. Only given_up.c has a pointer
# that another process wrote.
foreach(size small large)
  minesweeper_test_cases(guarantee_heap ARGS ${size} ${young})
  minesweeper_test_cases(guarantee_forms ARGS ${size} heap ${young}
    EXCEPT unaligned unaligned_across_seams)
endforeach()
minesweeper_test_cases(guarantee_forms ARGS medium private ${young}
  EXCEPT unaligned unaligned_across_seams)
minesweeper_test_cases(guarantee_realloc ARGS small ${young})
minesweeper_test_cases(guarantee_excluded ARGS small ${young} EXCEPT until_freed)
minesweeper_test_cases(guarantee_epoll ARGS small ${young} ${outlasting})

set(discarding absent_shared_page evicted_file_page)
minesweeper_test_cases(guarantee_mappings ARGS small ${young} EXCEPT ${discarding})
minesweeper_test_cases(guarantee_mappings ARGS small ${young} CASES ${discarding} ${outlasting})
minesweeper_test_cases(guarantee_swapped ARGS small ${young} EXCEPT shared)
minesweeper_test_cases(guarantee_swapped ARGS small ${young} CASES shared ${outlasting})
minesweeper_test_cases(guarantee_variables ARGS small ${young} EXCEPT global_in_forked_child)
minesweeper_test_cases(guarantee_variables ARGS small ${young} CASES global_in_forked_child
  ${outlasting})
minesweeper_test_cases(guarantee_stopping ARGS small ${young}
  EXCEPT exec_during_sweeps thread_forks)
minesweeper_test_cases(guarantee_stopping ARGS small ${young} CASES thread_forks ${outlasting})
foreach(memory heap small_heap global private shared file)
  minesweeper_test_cases(guarantee_protected ARGS small ${memory} ${young}
    CASES read_only inaccessible)
endforeach()
foreach(memory heap private)
  minesweeper_test_cases(guarantee_protected ARGS small ${memory} ${young}
    EXCEPT read_only inaccessible ${straddling})
endforeach()

# What only young sweeps put at risk.
foreach(memory heap private shared)
  minesweeper_test_cases(guarantee_kernel_writes ARGS small ${memory} ${young} CONTROL)
endforeach()
minesweeper_test_cases(guarantee_evidence ARGS small ${young} EXCEPT under_a_filter CONTROL)
minesweeper_test_cases(guarantee_aliases ARGS small ${young} CONTROL)
minesweeper_test_cases(guarantee_kept_plan ARGS small ${young} CONTROL)

minesweeper_test_cases(guarantee_model ARGS 1 MODES ${every_kind} MESSAGES 0 CONTROL)
minesweeper_test_cases(guarantee_model ARGS 2 VARIANT auto MODES ${every_kind} MESSAGES 0
  OPTIONS helpers=0,mode=auto)

minesweeper_test_cases(guarantee_given_up ARGS small MESSAGES 0 OPTIONS helpers=0,partial=0)
minesweeper_test_cases(guarantee_given_up ARGS small VARIANT auto MESSAGES 0
  OPTIONS helpers=0,partial=0,mode=auto)
minesweeper_test_cases(guarantee_given_up ARGS small MODES young-none ${once} STATUS 42)

# Sweeps that the program's frees bring about.
set(about_sweeps they_release_much_and_read_little tracking_given_up_where_it_saves_nothing
  no_tracking_while_pages_are_pinned tracking_gives_way_to_the_system_call
  tracking_gives_way_to_the_device)
set(routine MESSAGES 0 OPTIONS helpers=0,max_threshold=15,min_quarantine=2M)
minesweeper_test_cases(guarantee_routine MODES ${tracked} ${routine}
  CASES they_release_much_and_read_little no_tracking_while_pages_are_pinned)
minesweeper_test_cases(guarantee_routine MODES young-userfaultfd ${routine}
  CASES tracking_gives_way_to_the_system_call tracking_gives_way_to_the_device)
minesweeper_test_cases(guarantee_routine MODES ${tracked} ${routine},tracking=auto
  CASES tracking_given_up_where_it_saves_nothing)
foreach(size small large)
  minesweeper_test_cases(guarantee_routine ARGS ${size} MODES ${with_evidence} ${routine}
    EXCEPT ${about_sweeps} ${outlasting} CONTROL)
endforeach()

set(in_a_worker worker_beside_a_heap worker_beside_a_mapping)
set(any_evidence ${in_a_worker} huge_pages_stay_whole)
minesweeper_test_cases(guarantee_costs CASES ${in_a_worker} MODES young-none MESSAGES 0
  OPTIONS helpers=0,min_quarantine=2M,mode=auto)
minesweeper_test_cases(guarantee_costs CASES huge_pages_stay_whole MODES young-userfaultfd ${once})
minesweeper_test_cases(guarantee_costs EXCEPT ${any_evidence} MODES young-none ${once})
