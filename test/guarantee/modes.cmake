# The modes in which the guarantee and failure tests run.

set(methods userfaultfd soft-dirty rescan)
# On a busy machine a thread can be slow to stop, and that must not fail a sweep.
set(patient stop_timeout=30000)

# Sets `strict` and `both` for victims of one size. How a pointer is found does not depend on the
# size of its object, so only small ones meet auto and every tracking method; the others meet the
# best method.
macro(choose_modes size)
  if("${size}" STREQUAL "small")
    set(strict ${methods})
    set(both auto concurrent ${strict})
  else()
    set(strict strict)
    set(both concurrent strict)
  endif()
endmacro()
