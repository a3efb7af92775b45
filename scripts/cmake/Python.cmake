# Installs the Python package as pip would, but with no need of Python.

set(RINGRUN_INSTALL_PYTHONDIR lib/python3/dist-packages CACHE STRING
    "Where the Python package goes, from the prefix")

install(DIRECTORY bindings/python/ringrun DESTINATION ${RINGRUN_INSTALL_PYTHONDIR}
        PATTERN __pycache__ EXCLUDE)

# The package finds its library through this link, which is relative so that the tree can be moved.
cmake_path(APPEND CMAKE_INSTALL_PREFIX ${RINGRUN_INSTALL_PYTHONDIR} ringrun
           OUTPUT_VARIABLE package_dir)
cmake_path(APPEND CMAKE_INSTALL_PREFIX lib libringrun.so OUTPUT_VARIABLE library)
cmake_path(RELATIVE_PATH library BASE_DIRECTORY ${package_dir})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python)
file(CREATE_LINK ${library} ${PROJECT_BINARY_DIR}/python/libringrun.so.link SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/python/libringrun.so.link
        DESTINATION ${RINGRUN_INSTALL_PYTHONDIR}/ringrun)

# PyTorch finds the backend through the entry point. Both files follow pyproject.toml.
set(dist_info ${PROJECT_BINARY_DIR}/python/ringrun-${PROJECT_VERSION}.dist-info)
file(CONFIGURE OUTPUT ${dist_info}/METADATA CONTENT [[
Metadata-Version: 2.1
Name: ringrun
Version: ${PROJECT_VERSION}
]])
file(CONFIGURE OUTPUT ${dist_info}/entry_points.txt CONTENT [[
[torch.backends]
ringrun = ringrun:register_torch_backend
]])
install(DIRECTORY ${dist_info} DESTINATION ${RINGRUN_INSTALL_PYTHONDIR})
