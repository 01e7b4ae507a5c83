# The dependencies: compiled unpatched with tarry's own settings, or else the system's.
function(tarry_dependency name)
  add_library(${name} STATIC ${ARGN})
  if(TARGET libc)
    add_dependencies(${name} libc)
  endif()
endfunction()

if(TARRY_SYSTEM_MBEDTLS)
  add_library(mbedtls INTERFACE)
  foreach(part mbedtls mbedx509 mbedcrypto)
    find_library(TARRY_LIBRARY_${part} ${part} REQUIRED)
    target_link_libraries(mbedtls INTERFACE ${TARRY_LIBRARY_${part}})
  endforeach()
  target_include_directories(mbedtls SYSTEM INTERFACE ${mbedtls_headers})
else()
  set(p256 ${mbedtls_SOURCE_DIR}/3rdparty/p256-m)
  file(GLOB mbedtls_sources ${mbedtls_SOURCE_DIR}/library/*.c ${p256}/*.c ${p256}/p256-m/*.c)
  tarry_dependency(mbedtls ${mbedtls_sources})
  target_include_directories(mbedtls SYSTEM PUBLIC ${mbedtls_headers})
  target_include_directories(mbedtls PUBLIC src PRIVATE ${mbedtls_SOURCE_DIR}/library)
  target_compile_definitions(mbedtls PUBLIC MBEDTLS_CONFIG_FILE="net/mbedtls/config.h"
    MBEDTLS_PSA_CRYPTO_CONFIG_FILE="net/mbedtls/psa_config.h")
  # p256-m then multiplies 32 bits at a time, as the rest of Mbed TLS does anyway.
  target_compile_definitions(mbedtls PRIVATE MUL64_IS_CONSTANT_TIME)
  # Much of the work for a message, and for a handshake, is in these two small files.
  if(CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
    set_source_files_properties(${mbedtls_SOURCE_DIR}/library/chacha20.c
      ${mbedtls_SOURCE_DIR}/library/bignum_core.c PROPERTIES COMPILE_OPTIONS -O2)
  endif()
  # When Mbed TLS cannot read a server's signature, it goes on to refuse an empty certificate. On the
  # way it compares no bytes at a null pointer, which is harmless but would stop a sanitized build.
  if(CMAKE_C_FLAGS MATCHES "-fsanitize=")
    set_source_files_properties(${mbedtls_SOURCE_DIR}/library/x509_crt.c
                                PROPERTIES COMPILE_OPTIONS -fno-sanitize=nonnull-attribute)
  endif()
endif()

# Only the codec. The linker drops the calls that these files have into the rest of the library.
set(rabbitmq_sources api mem table)
list(TRANSFORM rabbitmq_sources REPLACE ".+" "${rabbitmq_SOURCE_DIR}/librabbitmq/amqp_\\0.c")
tarry_dependency(rabbitmq ${rabbitmq_sources} src/amqp/rabbitmq/methods.c)
include(GenerateExportHeader)
generate_export_header(rabbitmq BASE_NAME AMQP STATIC_DEFINE AMQP_STATIC
                       EXPORT_FILE_NAME generated/rabbitmq-c/export.h)
target_include_directories(rabbitmq SYSTEM
  PUBLIC ${rabbitmq_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/generated
  PRIVATE ${rabbitmq_SOURCE_DIR}/librabbitmq)
target_compile_definitions(rabbitmq PUBLIC AMQP_STATIC)

if(TARRY_WITH_GZIP AND TARRY_SYSTEM_ZLIB)
  add_library(zlib INTERFACE)
  target_link_libraries(zlib INTERFACE ZLIB::ZLIB)
  target_compile_definitions(zlib INTERFACE ZLIB_CONST TARRY_SYSTEM_ZLIB)
elseif(TARRY_WITH_GZIP)
  # base/gzip.c supplies crc32(), since zlib's own comes with 9 KiB of tables.
  set(zlib_sources adler32 deflate inffast inflate inftrees trees zutil)
  list(TRANSFORM zlib_sources REPLACE ".+" "${zlib_SOURCE_DIR}/\\0.c")
  tarry_dependency(zlib ${zlib_sources})
  target_include_directories(zlib SYSTEM PUBLIC ${zlib_SOURCE_DIR})
  target_compile_definitions(zlib PUBLIC ZLIB_CONST)
endif()
