#include "bindings/mpi/core/error_codes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "base/per_thread.hpp"
#include "bindings/mpi/core/api.hpp"

namespace ringrun::detail::mpi {
namespace {

// In the order of their values.
// clang-format off
constexpr std::array<std::string_view, MPI_ERR_ABI + 1> kClassNames{
    "SUCCESS", "BUFFER", "COUNT", "TYPE", "TAG", "COMM", "RANK", "REQUEST", "ROOT", "GROUP", "OP",
    "TOPOLOGY", "DIMS", "ARG", "UNKNOWN", "TRUNCATE", "OTHER", "INTERN", "PENDING", "IN_STATUS",
    "ACCESS", "AMODE", "ASSERT", "BAD_FILE", "BASE", "CONVERSION", "DISP", "DUP_DATAREP",
    "FILE_EXISTS", "FILE_IN_USE", "FILE", "INFO_KEY", "INFO_NOKEY", "INFO_VALUE", "INFO", "IO",
    "KEYVAL", "LOCKTYPE", "NAME", "NO_MEM", "NOT_SAME", "NO_SPACE", "NO_SUCH_FILE", "PORT", "QUOTA",
    "READ_ONLY", "RMA_ATTACH", "RMA_CONFLICT", "RMA_RANGE", "RMA_SHARED", "RMA_SYNC", "SERVICE",
    "SIZE", "SPAWN", "UNSUPPORTED_DATAREP", "UNSUPPORTED_OPERATION", "WIN", "RMA_FLAVOR",
    "PROC_ABORTED", "VALUE_TOO_LARGE", "SESSION", "ERRHANDLER", "ABI"};
// clang-format on

struct LatestError {
  int code = MPI_SUCCESS;
  std::string text;
};

struct UserCode {
  int error_class;  // a class's is itself
  std::string text;
};

struct UserCodes {
  std::mutex mutex;
  std::map<int, UserCode> codes;
  int last_used = MPI_ERR_LASTCODE;

  UserCode& at(int code) {
    const auto found = codes.find(code);
    if (found == codes.end()) {
      fail_value(MPI_ERR_ARG, "the error code", code, "the program has added no such code");
    }
    return found->second;
  }
  int add(std::optional<int> error_class) {
    const int code = ++last_used;
    codes[code] = {error_class.value_or(code), {}};
    return code;
  }
  void remove(int code) {
    if (!at(code).text.empty()) fail(MPI_ERR_OTHER, "it has a string; remove that first");
    codes.erase(code);
    last_used = codes.empty() ? int{MPI_ERR_LASTCODE} : codes.rbegin()->first;
  }
};
UserCodes& user_codes = *new UserCodes;

bool is_mpi_class(int code) { return code >= 0 && code <= MPI_ERR_ABI; }
bool is_tool_class(int code) {
  return code >= MPI_T_ERR_CANNOT_INIT && code <= MPI_T_ERR_PVAR_NO_ATOMIC;
}
bool is_predefined_class(int code) {
  return is_mpi_class(code) || is_tool_class(code) || code == MPI_ERR_LASTCODE;
}

std::string name_of_code(int code) {
  if (is_mpi_class(code)) {
    return fmt::format("MPI_{}{}", code == MPI_SUCCESS ? "" : "ERR_", kClassNames[code]);
  }
  if (is_tool_class(code)) return fmt::format("error {} of the tool interface", code);
  const std::lock_guard lock(user_codes.mutex);
  const auto found = user_codes.codes.find(code);
  const bool has_text = found != user_codes.codes.end() && !found->second.text.empty();
  return has_text ? found->second.text : fmt::format("error code {}", code);
}

}  // namespace

std::string note_latest_error(const char* function, int code, const char* details) {
  auto& latest = per_thread<LatestError>();
  latest = {code, fmt::format("{}: {} ({})", function, details, name_of_code(code))};
  return latest.text;
}

const int& last_used_error_code() { return user_codes.last_used; }

void api::Error_class(int errorcode, int& errorclass) {
  const std::lock_guard lock(user_codes.mutex);
  errorclass = is_predefined_class(errorcode) ? errorcode : user_codes.at(errorcode).error_class;
}

void api::Error_string(int errorcode, char* string, int& resultlen) {
  const auto text = [errorcode] {
    if (!is_predefined_class(errorcode)) {
      const std::lock_guard lock(user_codes.mutex);
      return user_codes.at(errorcode).text;
    }
    const auto& latest = per_thread<LatestError>();
    const bool has_details = errorcode != MPI_SUCCESS && errorcode == latest.code;
    return has_details ? latest.text : name_of_code(errorcode);
  };
  resultlen = store_text(string, MPI_MAX_ERROR_STRING, text());
}

void api::Add_error_class(int& errorclass) {
  const std::lock_guard lock(user_codes.mutex);
  errorclass = user_codes.add(std::nullopt);
}

void api::Add_error_code(int errorclass, int& errorcode) {
  const std::lock_guard lock(user_codes.mutex);
  if (!is_predefined_class(errorclass) && user_codes.at(errorclass).error_class != errorclass) {
    fail_value(MPI_ERR_ARG, "the class", errorclass, "that is a code of another class");
  }
  errorcode = user_codes.add(errorclass);
}

void api::Add_error_string(int errorcode, const char* string) {
  if (std::string_view(string).size() >= MPI_MAX_ERROR_STRING) {
    fail(MPI_ERR_ARG, "an error's string has at most 511 characters");
  }
  const std::lock_guard lock(user_codes.mutex);
  user_codes.at(errorcode).text = string;
}

void api::Remove_error_string(int errorcode) {
  const std::lock_guard lock(user_codes.mutex);
  user_codes.at(errorcode).text.clear();
}

void api::Remove_error_code(int errorcode) {
  const std::lock_guard lock(user_codes.mutex);
  if (user_codes.at(errorcode).error_class == errorcode) {
    fail_value(MPI_ERR_ARG, "the error code", errorcode, "that is a class");
  }
  user_codes.remove(errorcode);
}

void api::Remove_error_class(int errorclass) {
  const std::lock_guard lock(user_codes.mutex);
  if (user_codes.at(errorclass).error_class != errorclass) {
    fail_value(MPI_ERR_ARG, "the class", errorclass, "that is a code of another class");
  }
  const auto is_in_class = [errorclass](const auto& entry) {
    return entry.second.error_class == errorclass;
  };
  if (std::ranges::count_if(user_codes.codes, is_in_class) > 1) {
    fail(MPI_ERR_OTHER, "the class has codes; remove those first");
  }
  user_codes.remove(errorclass);
}

}  // namespace ringrun::detail::mpi
