project('mpi', 'c', 'cpp')

# Meson's first choice is Open MPI's pkg-config file, if that is installed.
dependency('mpi', language: 'cpp', method: 'config-tool')
executable('app', 'sum.c', dependencies: dependency('mpi', language: 'c', method: 'config-tool'))
