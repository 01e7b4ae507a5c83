if(TARRY_BUNDLED_MUSL)
  # No distribution has a cmocka for tarry's own C library.
  tarry_fetch(cmocka)
  tarry_dependency(cmocka ${cmocka_SOURCE_DIR}/src/cmocka.c)
  target_include_directories(cmocka SYSTEM PUBLIC ${cmocka_SOURCE_DIR}/include)
  target_compile_definitions(cmocka PRIVATE _GNU_SOURCE HAVE_INTTYPES_H HAVE_SIGNAL_H HAVE_STRINGS_H)
  # Its guess at uintptr_t is wrong with musl on aarch64.
  target_compile_definitions(cmocka PUBLIC _UINTPTR_T)
  set(CMOCKA_LIBRARIES cmocka)
else()
  find_package(cmocka REQUIRED)
endif()

# Objects and not an archive, so that they take the place of tarry_core's own platform files.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support OBJECT ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC tarry_core ${CMOCKA_LIBRARIES})

# One program, since each link for a board takes seconds.
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
add_executable(unit-tests main.c ${test_sources})
target_link_libraries(unit-tests PRIVATE test_support)
foreach(source ${test_sources})
  cmake_path(GET source STEM name)
  add_test(NAME ${name} COMMAND unit-tests ${name})
endforeach()
