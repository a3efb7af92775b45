# Installs the Python package as pip would, but with no need of Python.

# Three levels below lib/, the package finds the library by itself.
set(RINGRUN_INSTALL_PYTHONDIR lib/python3/dist-packages CACHE STRING
    "Where the Python package goes, from the prefix")

install(DIRECTORY bindings/python/ringrun DESTINATION ${RINGRUN_INSTALL_PYTHONDIR}
        PATTERN __pycache__ EXCLUDE)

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
