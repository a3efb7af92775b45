pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)

# A daemon starts it for each set of stacks, so `ringrun` itself never loads libdw.
ringrun_add_side_program(ringrun-unwinder
  SOURCES frame_names.cpp main.cpp process_image.cpp LINKS ringrun_base PkgConfig::LIBDW)
add_dependencies(ringrun_cli ringrun-unwinder)
