# libnccl-net-railweave.so, NCCL's network plug-in. It needs nothing of CUDA or NCCL.
# It is linked against an archive, so that it takes the live endpoint and leaves the simulator and its libraries.
add_library(railweave_parts STATIC EXCLUDE_FROM_ALL ${product_objects})
file(GLOB nccl_net_sources CONFIGURE_DEPENDS src/nccl_net/*.c)
add_library(railweave_nccl_net MODULE ${nccl_net_sources})
target_link_libraries(railweave_nccl_net PRIVATE railweave_parts railweave_settings)
set_target_properties(railweave_parts railweave_nccl_net PROPERTIES
                      INTERPROCEDURAL_OPTIMIZATION ${optimises_across_files} LINKER_LANGUAGE C)

set(nccl_net_exports ${PROJECT_SOURCE_DIR}/cmake/nccl_net.map)
target_link_options(railweave_nccl_net PRIVATE LINKER:--as-needed LINKER:--version-script=${nccl_net_exports})
set_target_properties(railweave_nccl_net PROPERTIES
                      OUTPUT_NAME nccl-net-railweave LINK_DEPENDS ${nccl_net_exports})
# NCCL's interface has arguments for features that we lack.
set_property(SOURCE src/nccl_net/versions.c APPEND PROPERTY COMPILE_OPTIONS -Wno-unused-parameter)
install(TARGETS railweave_nccl_net LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
