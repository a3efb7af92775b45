ringrun_add_part(ringrun_algorithms
  SOURCES bruck.cpp catalogue.cpp chain.cpp doubling.cpp gather_tree.cpp hierarchical.cpp
          one_host.cpp pairwise.cpp ring.cpp selection.cpp team.cpp tree.cpp
  LINKS ringrun_base)
ringrun_add_part(ringrun_tuning
  SOURCES tuning.cpp LINKS ringrun_algorithms ringrun_json)
