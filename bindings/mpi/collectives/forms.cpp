#include "bindings/mpi/collectives/forms.hpp"

#include "bindings/mpi/communicators/splitting.hpp"
#include "bindings/mpi/core/environment.hpp"

namespace ringrun::detail::mpi {
namespace {

template <typename EngineCall>
void publish_nonblocking(Comm& comm, const CallForm& form, const EngineCall& call,
                         PackStaging& held) {
  publish_request(comm, *form.request, [&](Request& request) {
    request.staging = std::move(held);
    begin_call(call, comm, request.staging, &request.native);
  });
}

template <typename EngineCall>
void publish_persistent_call(Comm& comm, const CallForm& form, EngineCall call, PackStaging& held) {
  publish_persistent(comm, form,
                     [call = std::move(call), held = std::make_shared<PackStaging>(
                                                  std::move(held))](Request& request, Comm& own) {
                       begin_call(call, own, request.staging, &request.native);
                     });
}

}  // namespace

void publish_persistent(Comm& comm, const CallForm& form,
                        std::function<void(Request& request, Comm& own)> begin) {
  hints_of(form.info);
  const auto own = Ref<Comm>::create();
  run_task(duplicate_ranks(comm, *own));
  tie_to(comm, *own);
  publish_request(comm, *form.request, [&](Request& prepared) {
    prepared.active = false;
    prepared.begin = [own, begin = std::move(begin),
                      function = CallName::current()](Request& request) {
      const CallName name(function);
      begin(request, *own);
    };
  });
}

void hold_type(PackStaging& held, const Buffer& buffer) {
  if (!buffer.type->is_predefined()) held.hold(std::make_shared<Ref<Datatype>>(*buffer.type));
}

void publish_call(Comm& comm, const CallForm& form, EvenCall call, PackStaging& held) {
  if (!form.is_persistent) return publish_nonblocking(comm, form, call, held);
  hold_type(held, call.input);
  hold_type(held, call.output);
  publish_persistent_call(comm, form, call, held);
}

void run_call(Comm& comm, const CallForm& form, UnevenCall call, PackStaging&& held) {
  if (form.request == nullptr) {
    begin_call(call, comm, held, nullptr);
    held.deliver();
  } else if (!form.is_persistent) {
    publish_nonblocking(comm, form, call, held);
  } else {
    for (const Buffer& block : call.inputs) hold_type(held, block);
    for (const Buffer& block : call.outputs) hold_type(held, block);
    publish_persistent_call(comm, form, std::move(call), held);
  }
}

}  // namespace ringrun::detail::mpi
