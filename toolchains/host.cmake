# The build machine's own CPU.
set(CMAKE_C_COMPILER gcc)
set(CMAKE_C_FLAGS_INIT "")
include(${CMAKE_CURRENT_LIST_DIR}/static-musl.cmake)
