cmake_minimum_required(VERSION 3.22)
project(railweave VERSION 0.2.0 LANGUAGES C)

option(RAILWEAVE_TESTS "Build the tests, which need cmocka" OFF)
option(RAILWEAVE_LTO "Optimise a release build across files" ON)
option(RAILWEAVE_MPI "Share a run among the ranks of mpirun or srun, if MPI is found" ON)
option(RAILWEAVE_WERROR "Treat compiler warnings as errors" OFF)
set(RAILWEAVE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(CheckIPOSupported)
include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
find_package(ZLIB REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

# The decoder of Chakra's records is generated, and so comes before our own compiler flags.
set(trace_schema ${PROJECT_SOURCE_DIR}/src/workload/formats/trace.proto)
add_custom_command(OUTPUT generated/trace.pb-c.c generated/trace.pb-c.h DEPENDS ${trace_schema}
  COMMAND ${CMAKE_COMMAND} -E make_directory generated
  COMMAND ${PROTOC_C} --c_out=generated -I ${PROJECT_SOURCE_DIR}/src/workload/formats ${trace_schema})
add_library(railweave_trace OBJECT generated/trace.pb-c.c)
target_include_directories(railweave_trace SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(railweave_trace PUBLIC PkgConfig::PROTOBUF_C)

# Fused multiply-add rounds differently, and results must be the same bytes on every machine.
add_compile_options(-ffp-contract=off -fno-semantic-interposition
                    -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                    -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2)
add_compile_definitions(_GNU_SOURCE RW_VERSION="${PROJECT_VERSION}")
if(RAILWEAVE_WERROR)
  add_compile_options(-Werror)
endif()
if(RAILWEAVE_SANITIZE)
  add_compile_options(-fsanitize=${RAILWEAVE_SANITIZE} -fno-sanitize-recover=all -g1
                      -fno-omit-frame-pointer)
  # Clang objects to adding 0 to the null pointer of an empty vector, which is harmless.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
  add_link_options(-fsanitize=${RAILWEAVE_SANITIZE})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli|nccl_net)/[^/]*$")
include(cmake/page.cmake)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)

add_library(railweave_settings INTERFACE)
target_include_directories(railweave_settings INTERFACE src)
target_link_libraries(railweave_settings INTERFACE PkgConfig::YAML PkgConfig::JANSSON
                      PkgConfig::UTF8PROC railweave_trace ZLIB::ZLIB Threads::Threads
                      ${CMAKE_DL_LIBS} m)

# The tests' library keeps its assertions in any type of build.
add_library(railweave_checked OBJECT EXCLUDE_FROM_ALL ${core_sources})
target_link_libraries(railweave_checked PRIVATE railweave_settings)
add_library(railweave_core STATIC EXCLUDE_FROM_ALL
            $<TARGET_OBJECTS:railweave_checked> $<TARGET_OBJECTS:railweave_trace>)
target_link_libraries(railweave_core PUBLIC railweave_settings)
target_compile_options(railweave_core INTERFACE -UNDEBUG)
target_compile_options(railweave_checked PRIVATE -UNDEBUG)

# A release leaves the assertions out, and is optimised across files, which matters on the packet
# path. The program and the shared library link the same objects. Other builds use the tests'.
set(product_objects $<TARGET_OBJECTS:railweave_checked>)
set(static_objects $<TARGET_OBJECTS:railweave_checked>)
set(optimises_across_files OFF)
check_ipo_supported(RESULT has_ipo)
if(has_ipo AND RAILWEAVE_LTO AND CMAKE_BUILD_TYPE STREQUAL Release)
  set(optimises_across_files ON)
  foreach(kind product static)
    add_library(railweave_${kind}_objects OBJECT EXCLUDE_FROM_ALL ${core_sources})
    target_link_libraries(railweave_${kind}_objects PRIVATE railweave_settings)
    set(${kind}_objects $<TARGET_OBJECTS:railweave_${kind}_objects>)
  endforeach()
  set_property(TARGET railweave_product_objects PROPERTY INTERPROCEDURAL_OPTIMIZATION ON)
endif()
add_executable(railweave ${cli_sources} ${product_objects} $<TARGET_OBJECTS:railweave_trace>)
target_link_libraries(railweave PRIVATE railweave_settings PkgConfig::POPT)
set_property(TARGET railweave PROPERTY INTERPROCEDURAL_OPTIMIZATION ${optimises_across_files})
if(RAILWEAVE_MPI)
  find_package(MPI 3 COMPONENTS C)
  if(MPI_C_FOUND)
    target_link_libraries(railweave PRIVATE MPI::MPI_C)
    set_property(SOURCE src/cli/launcher.c APPEND PROPERTY COMPILE_DEFINITIONS RW_HAS_MPI)
  endif()
endif()
# The Python package's source distribution has no benchmarks.
if(EXISTS ${PROJECT_SOURCE_DIR}/bench)
  foreach(fit fit_nccl fit_steps)
    add_executable(${fit} EXCLUDE_FROM_ALL bench/${fit}.c)
    target_link_libraries(${fit} PRIVATE railweave_core)
  endforeach()
endif()
include(cmake/plan.cmake)
include(cmake/library.cmake)
include(cmake/nccl_net.cmake)
include(cmake/fuzz.cmake)
include(cmake/package.cmake)

if(RAILWEAVE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
