# librailweave, shared and static, with its headers and its files for pkg-config and CMake.
include(CMakePackageConfigHelpers)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto>=3.0)

target_include_directories(railweave_settings INTERFACE include)
target_link_libraries(railweave_settings INTERFACE PkgConfig::CRYPTO)

# Intel's multi-buffer library exists only for x86-64, and has no file for pkg-config.
string(COMPARE EQUAL "${CMAKE_SYSTEM_PROCESSOR}" x86_64 is_x86_64)
option(RAILWEAVE_IPSEC_MB "Encrypt with libipsec-mb, which is faster than OpenSSL" ${is_x86_64})
if(RAILWEAVE_IPSEC_MB)
  find_library(IPSEC_MB_LIBRARY IPSec_MB REQUIRED)
  set(ipsec_mb_flag -lIPSec_MB)
  set(ipsec_mb ${IPSEC_MB_LIBRARY})
  target_link_libraries(railweave_settings INTERFACE ${ipsec_mb})
  set_property(SOURCE src/live/cipher_ipsec_mb.c APPEND PROPERTY COMPILE_DEFINITIONS RW_HAS_IPSEC_MB)
endif()

# The kernels count on the vectoriser, in any build. Nothing reads the floating-point flags.
set_property(SOURCE src/live/kernels.c src/live/average.c
             APPEND PROPERTY COMPILE_OPTIONS -O3 -fno-trapping-math)

add_library(railweave_shared SHARED ${product_objects} $<TARGET_OBJECTS:railweave_trace>)
add_library(railweave_static STATIC ${static_objects} $<TARGET_OBJECTS:railweave_trace>)
set_property(TARGET railweave_shared PROPERTY INTERPROCEDURAL_OPTIMIZATION ${optimises_across_files})
foreach(kind shared static)
  target_include_directories(railweave_${kind} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(railweave_${kind} PRIVATE
    ${CRYPTO_LINK_LIBRARIES} ${JANSSON_LINK_LIBRARIES} ${UTF8PROC_LINK_LIBRARIES} ${YAML_LINK_LIBRARIES}
    ${PROTOBUF_C_LINK_LIBRARIES} ${ZLIB_LIBRARIES} ${CSV_LIBRARY} ${ipsec_mb} ${CMAKE_DL_LIBS} -pthread m)
  set_target_properties(railweave_${kind} PROPERTIES OUTPUT_NAME railweave EXPORT_NAME ${kind})
endforeach()
set(exports ${PROJECT_SOURCE_DIR}/cmake/railweave.map)
target_link_options(railweave_shared PRIVATE LINKER:--version-script=${exports})
set_target_properties(railweave_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})

# Paths in both files are relative to the file, so the prefix can be chosen when installing.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/railweave)
file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/railweave.pc.in railweave.pc @ONLY)
write_basic_package_version_file(railweave-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS railweave_shared railweave_static EXPORT railweave)
install(EXPORT railweave NAMESPACE railweave:: FILE railweave-config.cmake
        DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/railweave-config-version.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/railweave.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY include/railweave TYPE INCLUDE)

# Deferred, since tests/CMakeLists.txt makes the target later.
if(RAILWEAVE_TESTS)
  cmake_language(DEFER CALL target_link_options test_sim_memory PRIVATE
                 -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
endif()
