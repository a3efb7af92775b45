# Libraries that several folders use. All come from the distribution: see scripts/install-deps.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(spdlog REQUIRED)

find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
add_library(ringrun_asio INTERFACE)
target_include_directories(ringrun_asio SYSTEM INTERFACE ${ASIO_INCLUDE_DIR})
target_compile_definitions(ringrun_asio INTERFACE ASIO_STANDALONE ASIO_NO_DEPRECATED)
target_link_libraries(ringrun_asio INTERFACE Threads::Threads)
if(RINGRUN_SANITIZE MATCHES thread)
  # Asio has fences, of which GCC warns that ThreadSanitizer does not follow them.
  target_compile_options(ringrun_asio INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-tsan>)
endif()
