# The whole agent, with a wall clock that a test can set.
add_executable(tarry-fake-clock ${PROJECT_SOURCE_DIR}/src/cli/main.c wall_clock.c)
target_link_libraries(tarry-fake-clock PRIVATE tarry_core)
# On 32-bit CPUs, musl gives each function a second name for its 64-bit time.
foreach(function clock_gettime __clock_gettime64 time __time64 adjtimex __adjtimex_time64
        timerfd_settime __timerfd_settime64)
  target_link_options(tarry-fake-clock PRIVATE LINKER:--wrap=${function})
endforeach()
set_target_properties(tarry-fake-clock PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
