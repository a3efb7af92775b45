// Doctor's worker, of which each host runs one. It measures, and leaves all judging to the
// launcher.
#pragma once

#include <string>

#include "runtime/options/options.hpp"

namespace ringrun::detail {

struct DoctorTask {
  double seconds = 0.8;  // of each test of a rate
  // A letter for each sender and receiver, row by row: '1' where that path is to be measured.
  std::string wanted;
};

// Rank 0 prints this, the rounds done and all rounds. Other lines are those of
// doctor/documents.hpp.
inline constexpr std::string_view kDoctorProgressMark = "round ";

void work_for_doctor(const DoctorTask& task, const Options& options);

}  // namespace ringrun::detail
