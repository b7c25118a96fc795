# What is installed beside the library, and the Debian package that holds it all.
install(TARGETS railweave)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/railweave USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES packaging/railweave.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/railweave.bash RENAME railweave
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The railweave project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Simulates, plans and runs the network of an AI training cluster")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The railweave program, a C library for simulation and for collectives over multipath UDP, and a network plug-in for NCCL.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# What linking against the static library needs.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "libjansson-dev, libssl-dev, libyaml-dev, libutf8proc-dev, libprotobuf-c-dev, libcsv-dev, zlib1g-dev")
if(RAILWEAVE_IPSEC_MB)
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libipsec-mb-dev")
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin, iproute2, frr, lldpd")
include(CPack)
