# ARMv8-A without the crypto extensions, which a Raspberry Pi 4 lacks. libgcc's outline atomics
# would need glibc.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_C_FLAGS_INIT "-march=armv8-a -mno-outline-atomics")
include(${CMAKE_CURRENT_LIST_DIR}/static-musl.cmake)
