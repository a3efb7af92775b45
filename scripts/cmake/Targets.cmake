# Settings that all of ringrun's targets share.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Each target is compiled as one unit, so that heavy headers are read once.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# The user's search path comes after the tree's own folders, in every program and library.
set(RINGRUN_USER_RPATH ${CMAKE_INSTALL_RPATH})

# The build tree has the shape of the installed one, so programs find their parts the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
list(PREPEND CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/../lib")
# A search path that is rewritten at installation is padded with empty entries, and the loader takes
# those for the working folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # for dependencies outside the system's folders

if(RINGRUN_SANITIZE)
  add_compile_options(-fsanitize=${RINGRUN_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${RINGRUN_SANITIZE})
endif()
if(RINGRUN_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Gives a target the project's include root, version and warnings.
function(ringrun_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE RINGRUN_VERSION_TEXT="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections -fdata-sections
    $<$<BOOL:${RINGRUN_WERROR}>:-Werror>
    # GCC 12 sees overlaps that cannot happen in std::string's operator+ (GCC bug 105329).
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--as-needed)
endfunction()

# ringrun_add_part(name SOURCES ... [LINKS ...]): an internal static library, never installed.
function(ringrun_add_part name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  ringrun_configure(${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINKS})
endfunction()
