# rattler-build build --recipe scripts/conda --channel conda-forge
package:
  name: ringrun
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    - >-
      cmake --preset release -B conda-build $CMAKE_ARGS -DBUILD_TESTING=OFF -DRINGRUN_WERROR=OFF
      -DCMAKE_INSTALL_PREFIX="$PREFIX" -DRINGRUN_INSTALL_PYTHONDIR="$SP_DIR"
    - cmake --build conda-build --parallel "$CPU_COUNT"
    - cmake --install conda-build

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ compiler('fortran') }}
    - ${{ stdlib('c') }}
    # `scripts/demo --conda` installs the packages from here to the end mark.
    - cmake >=3.22
    - ninja
    - pkg-config
    - python >=3.9  # generates MPI's entry points
  host:
    - asio
    - cli11
    - elfutils
    - fmt
    - libhwloc >=2,<3
    - libhwy
    - nlohmann_json
    - openssl >=3
    - pugixml
    - rdma-core
    - spdlog >=1.11  # older ones bring a second copy of fmt
    # ringrun synth
    - coin-or-cbc
    - nauty
    # ringrun store
    - isa-l
    - libcurl
    - libmicrohttpd
    # End mark.
    - python
  run:
    - python

tests:
  - script:
      - ringrun bench -np 2 --sizes 8
      - python -c "import ringrun; ringrun.Runtime().close()"

about:
  summary: Launcher, runtime and collectives over RDMA verbs, shared memory and TCP
  license: MIT
  license_file: LICENSE
