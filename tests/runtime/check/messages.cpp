#include <fmt/format.h>

#include "tests/runtime/check/case.hpp"

namespace ringrun::check {
namespace {

struct Message {
  int tag;
  std::size_t bytes;
  std::size_t capacity_bytes;
  bool is_synchronous;
  std::uint8_t* outgoing;
  std::uint8_t* incoming;
};

enum class Matching { posted_backwards, any_tag_in_order, probed_from_any_source };

// Each rank sends a few messages to the one that is some steps further round a ring.
struct Exchange {
  void require_envelope(const ringrun_envelope& got, const Message& message) const {
    require(got.source == source, "the envelope names the wrong source");
    require(got.tag == message.tag, "the envelope has the wrong tag");
    require(got.bytes == message.bytes, "the envelope has the wrong size");
    require(got.cancelled == 0, "the envelope says cancelled");
  }

  void receive_now(const Message& message) const {
    ringrun_envelope envelope{};
    const bool probes = matching == Matching::probed_from_any_source;
    if (probes) {
      require_ok(ringrun_probe(comm, RINGRUN_ANY_SOURCE, message.tag, nullptr, &envelope));
      require_envelope(envelope, message);
    }
    require_ok(ringrun_recv(comm, message.incoming, message.capacity_bytes,
                            probes ? RINGRUN_ANY_SOURCE : source,
                            probes ? message.tag : RINGRUN_ANY_TAG, &envelope, nullptr));
    require_envelope(envelope, message);
  }

  void run() const {
    std::vector<ringrun_request*> receives(messages.size());
    for (std::size_t index = messages.size();
         matching == Matching::posted_backwards && index-- > 0;) {
      const Message& message = messages[index];
      require_ok(ringrun_recv(comm, message.incoming, message.capacity_bytes, source, message.tag,
                              nullptr, &receives[index]));
    }
    std::vector<ringrun_request*> sends;
    for (const Message& message : messages) {
      const auto send = message.is_synchronous ? ringrun_send_synchronous : ringrun_send;
      require_ok(send(comm, message.outgoing, message.bytes, destination, message.tag,
                      &sends.emplace_back()));
    }
    for (std::size_t index = 0; index < messages.size(); ++index) {
      if (matching != Matching::posted_backwards) {
        receive_now(messages[index]);
        continue;
      }
      ringrun_envelope envelope{};
      require_ok(ringrun_wait(receives[index], &envelope));
      require_envelope(envelope, messages[index]);
    }
    for (ringrun_request* request : sends) require_ok(ringrun_wait(request, nullptr));
  }

  ringrun_comm* comm;
  int source;
  int destination;
  Matching matching;
  std::vector<Message> messages;
};

}  // namespace

void prepare_messages(Case& call) {
  const int distance = int(call.shape.below(call.ranks));
  Exchange exchange{call.comm, (call.rank + call.ranks - distance) % call.ranks,
                    (call.rank + distance) % call.ranks, Matching(call.choose_each(3))};
  call.describe(fmt::format("distance {}, matching {}", distance, int(exchange.matching)));
  // Tags differ between cases, or a wildcard could take a message of a rank that has run ahead.
  const int first_tag = int(call.data.branch(0).below(1 << 30));
  const int count = 1 + int(call.shape.below(4));
  for (int index = 0; index < count; ++index) {
    const std::size_t bytes = call.choose_count(1, 1);
    const std::size_t capacity_bytes = bytes + call.shape.below(2) * 100;
    call.edge.reset();
    Buffer& outgoing = call.add_buffer(bytes);
    Buffer& incoming = call.add_buffer(capacity_bytes);
    outgoing.fill(0, bytes, call.bytes_of_block(call.rank, index));
    incoming.expect(0, bytes, call.bytes_of_block(exchange.source, index));
    exchange.messages.push_back({first_tag + index, bytes, capacity_bytes, call.shape.one_in(4),
                                 outgoing.data(), incoming.data()});
  }
  call.start = [exchange](ringrun_request**) {
    exchange.run();
    return RINGRUN_OK;
  };
}

}  // namespace ringrun::check
