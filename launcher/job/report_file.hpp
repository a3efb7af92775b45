#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "launcher/job/job.hpp"

namespace ringrun::detail {

// The file of --report.
class ReportFile {
 public:
  // Throws Fault::invalid_argument if it cannot be written. It removes an earlier report, which
  // would pass for this job's if the launcher were killed.
  explicit ReportFile(std::string path);

  // A reader of a regular file sees all of it or none. A failure is only warned of, so that the
  // job keeps its status.
  void write(const JobResult& result) const;

 private:
  struct Access {
    mode_t mode = 0;
    gid_t group = 0;
  };

  bool replace_with(const std::string& text) const;

  std::string path_;
  std::string target_;  // path_ with its links followed
  Descriptor stream_;   // in place of target_, for what cannot be replaced, such as /dev/stdout
  std::optional<Access> earlier_access_;  // of the file that was removed
};

}  // namespace ringrun::detail
