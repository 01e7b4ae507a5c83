# Needs the unit tests' support, and clang.
add_executable(tarry-fuzz fuzz.c)
target_link_libraries(tarry-fuzz PRIVATE test_support)
target_link_options(tarry-fuzz PRIVATE -fsanitize=fuzzer)
