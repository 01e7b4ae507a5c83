cmake_minimum_required(VERSION 3.16)
project(reading C)

find_package(tarry REQUIRED)
add_executable(reading reading.c)
target_link_libraries(reading PRIVATE tarry::tarry)
