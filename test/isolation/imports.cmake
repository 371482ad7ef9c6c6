# Writes to OUTPUT a line of assembly, `interpose NAME`, for each function that one of LIBRARIES
# takes from the C library, as listed by the tool READELF.

cmake_minimum_required(VERSION 3.19)

execute_process(COMMAND ${READELF} --dyn-syms --wide ${LIBRARIES}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "FUNC +[A-Z]+ +DEFAULT +UND [A-Za-z0-9_]+@GLIBC" imports "${listing}")
list(TRANSFORM imports REPLACE ".* (.*)@GLIBC" "interpose \\1\n")
list(REMOVE_DUPLICATES imports)
file(WRITE ${OUTPUT} ${imports})
