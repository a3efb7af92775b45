#include "bindings/mpi/io/representation.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "base/text.hpp"
#include "bindings/mpi/datatypes/external32.hpp"
#include "bindings/mpi/io/api.hpp"

namespace ringrun::detail::mpi {
namespace io {
namespace {

std::mutex representations_mutex;

std::map<std::string, Representation, std::less<>>& known_representations() {
  using enum Representation::Form;
  static auto& known = *new std::map<std::string, Representation, std::less<>>{
      {"native", {"native", native}},
      {"internal", {"internal", native}},
      {"external32", {"external32", external32}},
  };
  return known;
}

template <typename Count>
using ConversionFunction = int(void*, MPI_Datatype, Count, void*, MPI_Offset, void*);

template <typename Count>
Representation::Conversion bind_conversion(ConversionFunction<Count>* function, void* state) {
  if (function == nullptr) return {};
  return [=](void* buffer, MPI_Datatype type, MPI_Count items, void* file_bytes, MPI_Offset first) {
    return function(buffer, type, static_cast<Count>(items), file_bytes, first, state);
  };
}

template <typename Count>
void register_representation(const std::string& name, ConversionFunction<Count>* read,
                             ConversionFunction<Count>* write, MPI_Datarep_extent_function* extent,
                             void* state) {
  if (name.empty() || name.size() >= MPI_MAX_DATAREP_STRING) {
    fail_value(MPI_ERR_ARG, "the length of the name", std::ssize(name),
               "must be 1 or more, and below MPI_MAX_DATAREP_STRING");
  }
  if (extent == nullptr) fail_null("the extent function");
  Representation added{.name = name,
                       .read = bind_conversion(read, state),
                       .write = bind_conversion(write, state),
                       .extent = extent,
                       .state = state};
  const std::lock_guard lock(representations_mutex);
  if (!known_representations().try_emplace(name, std::move(added)).second) {
    fail(MPI_ERR_DUP_DATAREP, fmt::format("the representation {} exists already", quote(name)));
  }
}

}  // namespace

MPI_Count Representation::item_bytes(MPI_Datatype basic) const {
  const Datatype& type = type_of(basic);
  if (form == Form::native) return type.size;
  if (form == Form::external32) return external32_size(type);
  if (!type.members.empty()) {
    MPI_Count pair_bytes = 0;
    for (const auto& [number, bytes] : type.members) {
      pair_bytes += bytes / number->size * item_bytes(number->basic);
    }
    return pair_bytes;
  }
  MPI_Aint bytes = 0;
  const int code = extent(basic, &bytes, state);
  if (code != MPI_SUCCESS || bytes <= 0) {
    fail(code == MPI_SUCCESS && bytes == MPI_UNDEFINED ? MPI_ERR_VALUE_TOO_LARGE
                                                       : MPI_ERR_CONVERSION,
         fmt::format("the extent function of {} returned {} and an extent of {} for {}",
                     quote(name), code, bytes, type.name));
  }
  return bytes;
}

Ref<Datatype> Representation::layout_of(Datatype& type) const {
  if (form == Form::native) return Ref(type);
  return with_element_sizes(type, [this](MPI_Datatype basic) { return item_bytes(basic); });
}

const Representation& representation_named(std::string_view name) {
  const std::lock_guard lock(representations_mutex);
  const auto& known = known_representations();
  const auto found = known.find(name == "NATIVE" ? "native" : name);
  if (found == known.end()) {
    fail(MPI_ERR_UNSUPPORTED_DATAREP,
         fmt::format("there is no representation {}; give native, internal, external32, or one "
                     "from MPI_Register_datarep",
                     quote(name)));
  }
  return found->second;
}

}  // namespace io

void api::Register_datarep(const char* datarep, MPI_Datarep_conversion_function* read,
                           MPI_Datarep_conversion_function* write,
                           MPI_Datarep_extent_function* extent, void* extra_state) {
  io::register_representation<int>(datarep, read, write, extent, extra_state);
}

void api::Register_datarep_c(const char* datarep, MPI_Datarep_conversion_function_c* read,
                             MPI_Datarep_conversion_function_c* write,
                             MPI_Datarep_extent_function* extent, void* extra_state) {
  io::register_representation<MPI_Count>(datarep, read, write, extent, extra_state);
}

}  // namespace ringrun::detail::mpi
