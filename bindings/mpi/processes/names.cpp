// The name service. Names belong to the job, unless RINGRUN_NAME_DIR gives a folder for them.
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "base/text.hpp"
#include "bindings/mpi/core/info.hpp"
#include "bindings/mpi/processes/api.hpp"
#include "bindings/mpi/processes/name_folder.hpp"
#include "bindings/mpi/processes/outside.hpp"

namespace ringrun::detail::mpi {
namespace {

// This process's ports close with it, so finalize removes the files that still name them.
std::mutex published_mutex;
auto& published_files = *new std::map<std::string, std::pair<NameFile, std::string>>;  // by path

void remove_published_files() {
  const std::lock_guard lock(published_mutex);
  for (const auto& [path, entry] : std::exchange(published_files, {}))
    entry.first.remove(entry.second);
}

std::string checked_name(const char* name, int error_class, const std::string& what) {
  const std::size_t length = ::strnlen(name, MPI_MAX_PORT_NAME);
  if (length == 0 || length == MPI_MAX_PORT_NAME) {
    fail(error_class,
         what + " must have 1 to " + std::to_string(MPI_MAX_PORT_NAME - 1) + " characters");
  }
  return name;
}

std::optional<NameFile> file_for(const std::string& service, MPI_Info info) {
  running_runtime();
  hints_of(info);
  const char* folder = std::getenv("RINGRUN_NAME_DIR");
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  return NameFile(folder, service);
}

std::string ask_name_table(int error_class, const control::ServiceRequest& request) {
  return granted(error_class,
                 [&request](OtherWorlds& worlds) { return worlds.ask(request, "the launcher"); });
}

}  // namespace

void api::Publish_name(const char* service_name, MPI_Info info, const char* port_name) {
  const std::string service = checked_name(service_name, MPI_ERR_SERVICE, "a service's name");
  const std::string port = checked_name(port_name, MPI_ERR_PORT, "a port's name");
  const std::optional<NameFile> file = file_for(service, info);
  if (!file) {
    ask_name_table(MPI_ERR_SERVICE, {control::Service::publish, {service, port}});
    return;
  }
  file->write(port);
  at_finalize(remove_published_files);
  const std::lock_guard lock(published_mutex);
  published_files.insert_or_assign(file->path(), std::pair(*file, port));
}

void api::Unpublish_name(const char* service_name, MPI_Info info, const char* port_name) {
  const std::string service = checked_name(service_name, MPI_ERR_SERVICE, "a service's name");
  const std::string port = checked_name(port_name, MPI_ERR_PORT, "a port's name");
  const std::optional<NameFile> file = file_for(service, info);
  if (!file) {
    ask_name_table(MPI_ERR_SERVICE, {control::Service::unpublish, {service, port}});
    return;
  }
  if (!file->remove(port))
    fail(MPI_ERR_SERVICE, quote(service) + " is not published with this port");
  const std::lock_guard lock(published_mutex);
  published_files.erase(file->path());
}

void api::Lookup_name(const char* service_name, MPI_Info info, char* port_name) {
  const std::string service = checked_name(service_name, MPI_ERR_NAME, "a service's name");
  const std::optional<NameFile> file = file_for(service, info);
  const std::optional<std::string> port =
      file ? file->read() : ask_name_table(MPI_ERR_NAME, {control::Service::lookup, {service}});
  if (!port) fail(MPI_ERR_NAME, quote(service) + " is not published in RINGRUN_NAME_DIR");
  store_text(port_name, MPI_MAX_PORT_NAME, *port);
}

}  // namespace ringrun::detail::mpi
