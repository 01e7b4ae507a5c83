cmake_minimum_required(VERSION 3.25)
project(tarry VERSION 0.1.0 LANGUAGES C)

option(TARRY_BUNDLED_MUSL "Build musl and link it in place of the toolchain's C library" OFF)
option(TARRY_TESTS "Build the cmocka tests" OFF)
option(TARRY_MANUAL "Make man pages, which takes lowdown" OFF)
option(TARRY_WERROR "Treat compiler warnings as errors" OFF)

# Features that a build can leave out. Each is 1 or 0 in the code, and the linker drops the rest.
option(TARRY_WITH_PROXY "[broker] proxy" ON)
option(TARRY_WITH_SMALL_LADDERS "resolution, max_delay and setup --prune" ON)
option(TARRY_WITH_DUPLICATE_ID_CHECK "Report another agent that has the same id" ON)
option(TARRY_WITH_CANCEL_QUEUE "[commands] cancel_queue" ON)
option(TARRY_WITH_STUCK_COMMANDS "Let commands pass one that the link keeps dropping" ON)
option(TARRY_WITH_STUCK_MESSAGES "Let messages pass one that the link keeps dropping" ON)
option(TARRY_WITH_EXPRESS_CHANNEL "Let high-priority messages pass a large one that is under way" ON)
option(TARRY_WITH_KEY_SCREEN "Test many routing keys at once after the broker has forbidden one" ON)
option(TARRY_WITH_CERTIFICATE_DETAILS "Say exactly why a certificate is not trusted or not read" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE MinSizeRel CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-ffunction-sections -fdata-sections -fstack-protector-strong
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
add_link_options(LINKER:--gc-sections LINKER:-z,noexecstack)
if(CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
  add_compile_options(-fno-asynchronous-unwind-tables -fno-unwind-tables)
  add_link_options(-s LINKER:--build-id=none)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # Measured on ARMv7: together these save 3 KiB.
    add_compile_options(-fno-move-loop-invariants -fno-tree-loop-im -fno-tree-dominator-opts
                        -fno-schedule-insns2 -fno-reorder-blocks --param=large-function-growth=1000
                        --param=large-stack-frame=100000)
  endif()
endif()

include(cmake/sources.cmake)
if(TARRY_BUNDLED_MUSL)
  include(cmake/musl.cmake)
endif()
include(cmake/libraries.cmake)

add_subdirectory(src)
include(cmake/install.cmake)
add_subdirectory(lib)
add_subdirectory(tests/fake_clock EXCLUDE_FROM_ALL)
if(TARRY_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
  add_subdirectory(tests/bench EXCLUDE_FROM_ALL)
endif()
