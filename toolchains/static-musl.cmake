# What every toolchain here shares: one static, fixed-address executable on tarry's own musl.
set(TARRY_BUNDLED_MUSL ON CACHE BOOL "Build musl and link it in place of the toolchain's C library")
string(APPEND CMAKE_C_FLAGS_INIT " -fno-pie")
# A Raspberry Pi 5 has pages of 16 KiB, and some servers 64 KiB. A static musl applies no RELRO, so
# that, like separate code, would only pad the file to such a page.
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-static -no-pie -Wl,-z,max-page-size=65536,-z,norelro,-z,noseparate-code,-z,common-page-size=4")
# A bare cross compiler has no C library to link CMake's probes with.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
