# ARMv6, soft float. Not the armhf compiler: its libgcc is ARMv7, which a Pi Zero cannot run.
# Being static, the binary runs on a hard-float system all the same.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-linux-gnueabi-gcc)
set(CMAKE_C_FLAGS_INIT "-march=armv6 -marm -mfloat-abi=soft")
include(${CMAKE_CURRENT_LIST_DIR}/static-musl.cmake)
