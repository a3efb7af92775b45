// Hands the launcher's tuning table to the ranks, whose hosts may not have the file.
#pragma once

#include <map>
#include <string>

#include "runtime/control/services/service.hpp"

namespace ringrun::detail {

class TuningServer {
 public:
  // Answers Service::tuning, but only for `own_path`: a rank cannot ask for any other file.
  control::Answer serve(const std::string& own_path, const control::ServiceRequest& request);

 private:
  void read(const std::string& path);

  // Each schedule's XML by its name, and the rest under "". The file is read once, so all ranks
  // get the same even if it is rewritten meanwhile.
  std::map<std::string, std::string> texts_;
  bool has_tried_ = false;
};

}  // namespace ringrun::detail
