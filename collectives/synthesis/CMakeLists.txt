# conda-forge's nauty has no pkg-config file, and Debian's keeps its headers in two folders.
find_path(NAUTY_INCLUDE_DIR nauty.h PATH_SUFFIXES nauty REQUIRED)
find_path(NAUTY_SPARSE_INCLUDE_DIR nausparse.h PATH_SUFFIXES nauty REQUIRED)
find_library(NAUTY_LIBRARY nauty REQUIRED)
pkg_check_modules(CBC REQUIRED IMPORTED_TARGET cbc osi-clp coinutils)

ringrun_add_part(ringrun_topology
  SOURCES network.cpp topology.cpp topology_reader.cpp
  LINKS ringrun_json)

ringrun_add_part(ringrun_synthesis
  SOURCES balancing.cpp bounds.cpp channels.cpp coarse_search.cpp coloured_graph.cpp contest.cpp
          folded_steps.cpp forest.cpp lowering.cpp max_flow.cpp narrowing.cpp packing.cpp
          quotient.cpp refinement.cpp rings.cpp simulator.cpp sketches.cpp symmetry.cpp
          synthesizer.cpp timetable.cpp traffic.cpp
  LINKS ringrun_topology ringrun_algorithms ringrun_msccl)
target_include_directories(ringrun_synthesis SYSTEM PRIVATE
  ${NAUTY_INCLUDE_DIR} ${NAUTY_SPARSE_INCLUDE_DIR})
target_link_libraries(ringrun_synthesis PRIVATE ${NAUTY_LIBRARY} PkgConfig::CBC)
set_source_files_properties(coloured_graph.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
