ringrun_add_part(ringrun_verifier
  SOURCES boards.cpp chunk_map.cpp deadlock.cpp findings.cpp precedence.cpp replay.cpp shape.cpp
          step_graph.cpp symbols.cpp verifier.cpp
  LINKS ringrun_base)
