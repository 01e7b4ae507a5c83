# Builds musl with this toolchain, and points every later target at it. A static glibc cannot
# resolve names, and on 32-bit CPUs its default time_t ends in 2038.
include(ExternalProject)
include(ProcessorCount)
ProcessorCount(jobs)
find_program(TARRY_MAKE NAMES gmake make REQUIRED)

set(musl ${CMAKE_BINARY_DIR}/musl)
execute_process(COMMAND ${CMAKE_C_COMPILER} -dumpmachine OUTPUT_VARIABLE triplet
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include
                OUTPUT_VARIABLE compiler_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

ExternalProject_Add(libc
  SOURCE_DIR ${musl_SOURCE_DIR}
  CONFIGURE_COMMAND <SOURCE_DIR>/configure --prefix=${musl} --target=${triplet}
    --disable-shared --disable-wrapper CC=${CMAKE_C_COMPILER} AR=${CMAKE_AR}
    RANLIB=${CMAKE_RANLIB} "CFLAGS=${CMAKE_C_FLAGS} -Os"
  BUILD_COMMAND ${TARRY_MAKE} -j${jobs} install
  INSTALL_COMMAND ""
  BUILD_BYPRODUCTS ${musl}/lib/libc.a
  LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON)

add_compile_options(-nostdinc "SHELL:-isystem \"${musl}/include\""
                    "SHELL:-isystem \"${compiler_headers}\"")
add_link_options(-nostdlib ${musl}/lib/crt1.o ${musl}/lib/crti.o)
set(CMAKE_C_STANDARD_LIBRARIES
    "-Wl,--start-group \"${musl}/lib/libc.a\" -lgcc -Wl,--end-group \"${musl}/lib/crtn.o\"")
