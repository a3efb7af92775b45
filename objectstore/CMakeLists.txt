find_package(pugixml REQUIRED)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
find_package(CURL 7.62 REQUIRED)

ringrun_add_part(ringrun_store_protocol
  SOURCES protocol/crc.cpp protocol/digest.cpp protocol/http.cpp protocol/rdma.cpp
          protocol/sigv4.cpp protocol/xml.cpp
  LINKS ringrun_base OpenSSL::Crypto PkgConfig::ISAL pugixml::pugixml)

ringrun_add_part(ringrun_store_server
  SOURCES storage/bucket_view.cpp storage/condition.cpp storage/files.cpp storage/listing.cpp
          storage/multipart.cpp storage/name_locks.cpp storage/names.cpp storage/own_folder.cpp
          storage/permissions.cpp storage/record.cpp storage/staged_file.cpp storage/storage.cpp
          server/addressing.cpp server/admission.cpp server/authenticate.cpp
          server/body_decoder.cpp server/bucket_operations.cpp server/content_check.cpp
          server/exchange.cpp server/http_response.cpp
          server/http_server.cpp server/list_operations.cpp
          server/multipart_operations.cpp server/object_headers.cpp server/object_operations.cpp
          server/part_sizes.cpp server/rdma_service.cpp server/rdma_transfer.cpp server/routes.cpp
          server/service.cpp server/upload.cpp
  LINKS ringrun_store_protocol ringrun_verbs PkgConfig::MICROHTTPD)

ringrun_add_part(ringrun_store_client
  SOURCES client/client.cpp client/connection.cpp client/download.cpp client/gpu_data.cpp
          client/rdma_path.cpp client/upload.cpp
  LINKS ringrun_gpu ringrun_store_protocol ringrun_verbs CURL::libcurl)

# Their many small files read the same headers, so one unit is quickest under every preset.
set_target_properties(ringrun_store_protocol ringrun_store_server ringrun_store_client
  PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(ringrun_store SHARED client/c_api.cpp)
add_library(ringrun::store ALIAS ringrun_store)
ringrun_configure(ringrun_store)
target_include_directories(ringrun_store PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(ringrun_store PRIVATE ringrun_store_client ringrun_options)
target_link_options(ringrun_store PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/client/exports.map)
set_target_properties(ringrun_store PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} EXPORT_NAME store)

# ringcc finds it here in the build tree.
configure_file(include/ringrun/store.h ${PROJECT_BINARY_DIR}/include/ringrun/store.h COPYONLY)

install(TARGETS ringrun_store EXPORT ringrun LIBRARY DESTINATION lib)
install(FILES include/ringrun/store.h DESTINATION include/ringrun)
