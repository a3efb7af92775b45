# The installed tree and the .deb. Nothing in them names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)

# The same names with FetchContent as with find_package.
add_library(ringrun::ringrun ALIAS ringrun)
add_executable(ringrun::launcher ALIAS ringrun_cli)
set_target_properties(ringrun_cli PROPERTIES EXPORT_NAME launcher)
target_compile_features(ringrun INTERFACE cxx_std_20)

install(TARGETS ringrun ringrun_cli EXPORT ringrun
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS ringrun_marker LIBRARY DESTINATION lib)
install(DIRECTORY runtime/include/ DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/ringrun RENAME copyright)
install(DIRECTORY docs examples DESTINATION share/doc/ringrun OPTIONAL)

# The compiler wrappers work in the build tree too, so the headers must be there.
file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/runtime
     runtime/include/*)
foreach(header IN LISTS public_headers)
  configure_file(runtime/${header} ${header} COPYONLY)
endforeach()

# First on PATH, this folder makes ringrun the MPI of a build system or a job script.
set(mpi_folder lib/ringrun/bin)

function(ringrun_add_wrapper folder name language compiler)
  configure_file(scripts/cmake/wrapper.sh.in ${folder}/${name} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/${folder}/${name} DESTINATION ${folder})
endfunction()

# ringrun_add_mpi_links(target name...): the links are relative, so they move with the tree.
function(ringrun_add_mpi_links target)
  foreach(name IN LISTS ARGN)
    file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/${mpi_folder}/${name} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/${mpi_folder}/${name} DESTINATION ${mpi_folder})
  endforeach()
endfunction()

ringrun_add_wrapper(bin ringcc CC cc)
ringrun_add_wrapper(bin ringcxx CXX c++)
ringrun_add_wrapper(${mpi_folder} mpicc CC cc)
ringrun_add_wrapper(${mpi_folder} mpicxx CXX c++)
# Meson tries every name and takes the highest version, so none may be left to another MPI.
ringrun_add_mpi_links(mpicxx mpic++ mpiCC)
ringrun_add_mpi_links(../../../bin/ringrun mpiexec mpiexec.hydra mpirun)
if(RINGRUN_HAS_FORTRAN)
  # Only the compiler that wrote the modules can read them.
  cmake_path(GET CMAKE_Fortran_COMPILER FILENAME fortran_compiler)
  ringrun_add_wrapper(bin ringfort FC ${fortran_compiler})
  ringrun_add_wrapper(${mpi_folder} mpifort FC ${fortran_compiler})
  ringrun_add_mpi_links(mpifort mpif90 mpif77)
endif()

configure_file(scripts/cmake/ringrun.pc.in ringrun.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ringrun.pc DESTINATION lib/pkgconfig)

write_basic_package_version_file(${PROJECT_BINARY_DIR}/ringrun-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ringrun-config-version.cmake DESTINATION lib/cmake/ringrun)
install(EXPORT ringrun NAMESPACE ringrun:: FILE ringrun-config.cmake DESTINATION lib/cmake/ringrun)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The ringrun project" CACHE STRING "The maintainer of the .deb")
  set(CPACK_PACKAGE_DESCRIPTION
      "ringrun starts the ranks of a distributed job and runs their collectives.\n"
      "It has C, C++, Python and MPI interfaces, and tools that measure the network.")
  string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
      OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION net)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  # The devices' drivers, hwloc and OpenSSL are loaded at run time, so no scan finds them.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "ibverbs-providers, libhwloc15, libssl3")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openssh-client, g++, gfortran")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3 (>= 3.10), python3-dev")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/prerm)
  include(CPack)
endif()
