set(kernels_x86_64 scan_avx2.c scan_avx512.c)
set(kernels_aarch64 scan_neon.c)
add_library(ms_sweeper STATIC
    alias.c descriptors.c epoll.c exclusions.c failure.c plan.c reader.c residency.c scan.c shadow.c
    sparse.c strict.c sweep.c tracking.c workers.c world.c ${kernels_${CMAKE_SYSTEM_PROCESSOR}})
target_link_libraries(ms_sweeper PUBLIC ms_platform PRIVATE ms_options)
