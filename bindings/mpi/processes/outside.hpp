// Calls that wait for something outside this world.
#pragma once

#include <string>

#include "bindings/mpi/core/environment.hpp"
#include "runtime/other_worlds.hpp"

namespace ringrun::detail::mpi {

// `call` takes the OtherWorlds, and gives an Answer.
template <typename Call>
control::Answer answer_to(Call call) {
  ringrun_runtime& runtime = *running_runtime();
  control::Answer answer;
  runtime.with_engine([&] { answer = call(runtime.other_worlds()); });
  return answer;
}

// Returns the answer's text. A refusal is an error of this call, and leaves the job usable.
template <typename Call>
std::string granted(int error_class, Call call) {
  control::Answer answer = answer_to(call);
  if (!answer.is_granted) fail(error_class, answer.text);
  return std::move(answer.text);
}

}  // namespace ringrun::detail::mpi
