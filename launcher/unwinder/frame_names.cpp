#include "launcher/unwinder/frame_names.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <fmt/format.h>

#include <cstdlib>
#include <cstring>

namespace ringrun::detail {
namespace {

template <typename Type>
using Malloced = std::unique_ptr<Type, void (*)(void*)>;

// Keeps the outermost brackets of templates, and drops their arguments, the result's type and all
// parameters.
std::string without_arguments(std::string name) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(kUnnamed)) != std::string::npos;)
    name.erase(at, kUnnamed.size());
  std::string kept;
  int depth = 0;
  bool has_parameters = false;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (depth == 0 && kept.ends_with("operator")) {
      const std::size_t end = std::min(name.find('(', at + 1), name.size());
      kept += name.substr(at, end - at);
      at = end;
      if (at == name.size()) break;
    }
    const char letter = name[at];
    if (letter == '<' && depth == 0) kept += "<>";
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0) kept += letter;
    has_parameters |= depth == 1 && letter == '(';
    if (depth == 0 && letter == ' ' && !has_parameters) kept.clear();
    if ((letter == '>' || letter == ')') && depth > 0) --depth;
  }
  return kept;
}

std::string place_in_source(std::string_view function, const char* path, Dwarf_Word line) {
  const std::string_view file = path != nullptr ? path : "?";
  return fmt::format("{} at {}:{}", function, file.substr(file.rfind('/') + 1), line);
}

// Clang writes no table of the units' addresses, so they may have to be asked one by one.
Dwarf_Die* unit_at(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = ::dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && ::dwarf_haspc(unit, address - bias) > 0) return unit;
  for (unit = nullptr; (unit = ::dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (::dwarf_haspc(unit, address - bias) > 0) break;
  }
  return unit;
}

Dwarf_Word number_of(Dwarf_Die& scope, unsigned attribute_name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  ::dwarf_formudata(::dwarf_attr(&scope, attribute_name, &attribute), &number);
  return number;
}

// Adds the inlined calls beneath `scope` that hold the address, the outermost first.
bool find_inlined_calls(Dwarf_Die& scope, Dwarf_Addr address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int end = ::dwarf_child(&scope, &child); end == 0; end = ::dwarf_siblingof(&child, &child)) {
    const int tag = ::dwarf_tag(&child);
    if (::dwarf_haspc(&child, address) > 0) {
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      find_inlined_calls(child, address, calls);
      return true;
    }
    if ((tag == DW_TAG_namespace || tag == DW_TAG_module) &&
        find_inlined_calls(child, address, calls))
      return true;
  }
  return false;
}

}  // namespace

std::string function_at(const CodePlace& place) {
  if (place.file == nullptr) return "";
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* const found = ::dwfl_module_addrinfo(place.file->module, place.address, &offset,
                                                   &symbol, nullptr, nullptr, nullptr);
  if (found == nullptr || (symbol.st_size != 0 && offset >= symbol.st_size)) return "";
  // Without a version, or a compiler's suffix such as ".cold".
  std::string name(found, std::strcspn(found, "@."));
  // An MPI function has three names for one address.
  if (name.starts_with("PMPI") || name.starts_with("ringrun_MPI"))
    return name.substr(name.find("MPI"));
  if (!name.starts_with("_Z")) return name;
  const Malloced<char> plain(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                             std::free);
  return plain ? without_arguments(plain.get()) : name;
}

std::string name_by_symbol(const CodePlace& place) {
  if (place.file == nullptr) return fmt::format("{:#x}", place.address);
  const std::string function = function_at(place);
  return function.empty()
             ? fmt::format("{}+{:#x}", place.file->name(), place.address - place.file->start)
             : fmt::format("{} in {}", function, place.file->name());
}

std::vector<std::string> name_by_source(const CodePlace& place) {
  Dwarf_Addr bias = 0;
  Dwarf_Die* const unit = place.file ? unit_at(place.file->module, place.address, bias) : nullptr;
  Dwarf_Line* const row =
      unit != nullptr ? ::dwarf_getsrc_die(unit, place.address - bias) : nullptr;
  int row_number = 0;
  Dwarf_Files* files = nullptr;
  if (row == nullptr || ::dwarf_lineno(row, &row_number) != 0 ||
      ::dwarf_getsrcfiles(unit, &files, nullptr) != 0)
    return {};
  const char* path = ::dwarf_linesrc(row, nullptr, nullptr);
  Dwarf_Word line = row_number;

  std::vector<Dwarf_Die> calls;
  find_inlined_calls(*unit, place.address - bias, calls);
  std::vector<std::string> names;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    const char* const function = ::dwarf_diename(&*call);
    names.push_back(place_in_source(function ? without_arguments(function) : "?", path, line));
    path = ::dwarf_filesrc(files, number_of(*call, DW_AT_call_file), nullptr, nullptr);
    line = number_of(*call, DW_AT_call_line);
  }
  const std::string function = function_at(place);
  names.push_back(place_in_source(function.empty() ? "?" : function, path, line));
  return names;
}

}  // namespace ringrun::detail
