add_library(tarry_warnings INTERFACE)
target_compile_options(tarry_warnings INTERFACE -Wall -Wextra -Wshadow -Wconversion -Wformat=2
  -Wstrict-prototypes -Wmissing-prototypes -Wvla $<$<BOOL:${TARRY_WERROR}>:-Werror>)

# An archive, so that a unit test can put its own platform/ file in place of the real one.
file(GLOB modules CONFIGURE_DEPENDS */*.c net/mbedtls/*.c)
list(FILTER modules EXCLUDE REGEX "/cli/main\\.c$")
if(NOT TARRY_WITH_GZIP)
  list(FILTER modules EXCLUDE REGEX "/base/gzip\\.c$")
endif()
if(NOT TARRY_WITH_PUSH)
  list(FILTER modules EXCLUDE REGEX "/net/mbedtls/signing_request\\.c$")
endif()
add_library(tarry_core STATIC ${modules})
target_include_directories(tarry_core PUBLIC .)
target_compile_definitions(tarry_core PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64
  TARRY_VERSION="${PROJECT_VERSION}" TARRY_STATE_DIR="${TARRY_STATE_DIR}")
target_link_libraries(tarry_core PUBLIC tarry_warnings rabbitmq mbedtls $<TARGET_NAME_IF_EXISTS:zlib>)
if(TARGET libc)
  add_dependencies(tarry_core libc)
endif()

add_executable(tarry cli/main.c)
target_link_libraries(tarry PRIVATE tarry_core)
target_link_options(tarry PRIVATE LINKER:-Map=${PROJECT_BINARY_DIR}/tarry.map)
set_target_properties(tarry PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(TARRY_BUNDLED_MUSL AND CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64"
   AND CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
  # The default fix for this erratum adds 4 KiB for each place that happens to need it. This one
  # adds nothing, and the link fails if the program ever outgrows its reach of 1 MiB.
  target_link_options(tarry PRIVATE LINKER:--fix-cortex-a53-843419=adr)
endif()
