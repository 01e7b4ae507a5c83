include(CMakePackageConfigHelpers)

# Plain code and not LTO's, so that any compiler links it, into a shared library too.
add_library(tarry_client STATIC tarry.c)
set_target_properties(tarry_client PROPERTIES OUTPUT_NAME tarry EXPORT_NAME tarry
  INTERPROCEDURAL_OPTIMIZATION OFF POSITION_INDEPENDENT_CODE ON PUBLIC_HEADER tarry.h
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(tarry_client PRIVATE $<BUILD_INTERFACE:tarry_warnings>)
if(TARGET libc)
  add_dependencies(tarry_client libc)
endif()

file(RELATIVE_PATH way_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(tarry.pc.in tarry.pc @ONLY)
write_basic_package_version_file(tarryConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS tarry_client EXPORT tarry INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT tarry NAMESPACE tarry:: FILE tarryConfig.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tarry)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tarryConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tarry)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tarry.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
