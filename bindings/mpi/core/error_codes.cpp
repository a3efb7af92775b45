#include "bindings/mpi/core/error_codes.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <utility>

#include "base/per_thread.hpp"
#include "bindings/mpi/core/api.hpp"
#include "bindings/mpi/core/error_classes.hpp"

namespace ringrun::detail::mpi {
namespace {

struct LatestError {
  int code = MPI_SUCCESS;
  std::string text;
};

struct UserCode {
  int error_class;  // a class's is itself
  std::optional<std::string> text;
  int member_count = 0;  // the codes of a class, without itself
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
    codes[code] = {error_class.value_or(code)};
    if (error_class > MPI_ERR_LASTCODE) ++at(*error_class).member_count;
    return code;
  }
  void remove(int code) {
    const UserCode& removed = at(code);
    if (removed.member_count > 0) fail(MPI_ERR_OTHER, "the class has codes; remove those first");
    if (removed.text) fail(MPI_ERR_OTHER, "it has a string; remove that first");
    if (removed.error_class > MPI_ERR_LASTCODE) --at(removed.error_class).member_count;
    codes.erase(code);
    last_used = codes.empty() ? int{MPI_ERR_LASTCODE} : codes.rbegin()->first;
  }
};
UserCodes& user_codes = *new UserCodes;

std::string name_of_code(int code) {
  if (const ErrorClass* predefined = find_error_class(code)) return std::string(predefined->name);
  const std::lock_guard lock(user_codes.mutex);
  const auto found = user_codes.codes.find(code);
  const std::string number = fmt::format("error code {}", code);
  return found != user_codes.codes.end() ? found->second.text.value_or(number) : number;
}

}  // namespace

std::string note_latest_error(const char* function, int code, const char* details) {
  auto& latest = per_thread<LatestError>();
  latest = {code, fmt::format("{}: {} ({})", function, details, name_of_code(code))};
  return latest.text;
}

std::string describe_error(int code) {
  const auto& latest = per_thread<LatestError>();
  if (code != MPI_SUCCESS && code == latest.code) return latest.text;
  const ErrorClass* predefined = find_error_class(code);
  return predefined != nullptr ? fmt::format("{} ({})", predefined->meaning, predefined->name)
                               : name_of_code(code);
}

const int& last_used_error_code() { return user_codes.last_used; }

void api::Error_class(int errorcode, int& errorclass) {
  const std::lock_guard lock(user_codes.mutex);
  errorclass =
      find_error_class(errorcode) != nullptr ? errorcode : user_codes.at(errorcode).error_class;
}

void api::Error_string(int errorcode, char* string, int& resultlen) {
  const auto text = [errorcode] {
    if (find_error_class(errorcode) != nullptr) return describe_error(errorcode);
    const std::lock_guard lock(user_codes.mutex);
    return user_codes.at(errorcode).text.value_or("");
  };
  resultlen = store_text(string, MPI_MAX_ERROR_STRING, text());
}

void api::Add_error_class(int& errorclass) {
  const std::lock_guard lock(user_codes.mutex);
  errorclass = user_codes.add(std::nullopt);
}

void api::Add_error_code(int errorclass, int& errorcode) {
  const std::lock_guard lock(user_codes.mutex);
  if (find_error_class(errorclass) == nullptr &&
      user_codes.at(errorclass).error_class != errorclass) {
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
  if (!std::exchange(user_codes.at(errorcode).text, std::nullopt)) {
    fail_value(MPI_ERR_ARG, "the error code", errorcode, "it has no string");
  }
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
  user_codes.remove(errorclass);
}

}  // namespace ringrun::detail::mpi
