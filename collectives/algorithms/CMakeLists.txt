ringrun_add_part(ringrun_algorithms
  SOURCES bruck.cpp catalogue.cpp chain.cpp doubling.cpp gather_tree.cpp
          one_host.cpp pairwise.cpp ring.cpp selection.cpp team.cpp tree.cpp
          composed/composer.cpp composed/grid.cpp composed/leader_tree.cpp composed/levels.cpp
          composed/on_links.cpp composed/pipelines.cpp composed/scan.cpp composed/slicing.cpp
          composed/trees.cpp
  LINKS ringrun_base)
ringrun_add_part(ringrun_tuning
  SOURCES tuning.cpp LINKS ringrun_algorithms ringrun_json)
