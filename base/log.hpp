// Lines for the user, on standard error. Any thread may write them.
#pragma once

#include <string_view>

namespace ringrun::detail {

void set_verbose(bool verbose);

void log_verbose(std::string_view message);  // "ringrun: ...", only with --verbose
void log_notice(std::string_view message);   // "ringrun: notice: ..."
void log_warning(std::string_view message);  // "ringrun: warning: ..."
void log_error(std::string_view message);    // "ringrun: error: ...", for a job's one verdict

}  // namespace ringrun::detail
