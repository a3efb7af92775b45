// Runs a collective in the form that the program called: blocking, non-blocking or persistent.
#pragma once

#include <functional>

#include "bindings/mpi/collectives/engine_call.hpp"

namespace ringrun::detail::mpi {

// Collective. Ranks may start persistent collectives in any order, so each gets a communicator of
// its own, which `begin` is given at each start.
void publish_persistent(Comm& comm, const CallForm& form,
                        std::function<void(Request& request, Comm& own)> begin);

// For a buffer that is used after its call has returned, when the program may have freed the type.
void hold_type(PackStaging& held, const Buffer& buffer);

void publish_call(Comm& comm, const CallForm& form, EvenCall call, PackStaging& held);

// `held` has what the call's operator needs.
[[gnu::always_inline]] inline void run_call(Comm& comm, const CallForm& form, const EvenCall& call,
                                            PackStaging&& held = {}) {
  if (form.request != nullptr) return publish_call(comm, form, call, held);
  begin_call(call, comm, held, nullptr);
  held.deliver();
}

void run_call(Comm& comm, const CallForm& form, UnevenCall call, PackStaging&& held = {});

}  // namespace ringrun::detail::mpi
