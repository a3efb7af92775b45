#include <poll.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/net/socket.hpp"
#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/wire/connect.hpp"
#include "runtime/control/wire/framing.hpp"
#include "runtime/control/wire/preamble.hpp"
#include "runtime/control/wire/stream.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

// A listener on loopback, and the loop that serves both ends.
struct Wire {
  EventLoop loop;
  JobKey key;
  std::vector<std::unique_ptr<Channel>> accepted;
  Listener listener;
  std::unique_ptr<Channel> dialled;
  std::string failure;

  explicit Wire(const JobKey& given = JobKey::random())
      : key(given), listener(loop.io(), {key, "127.0.0.1"}, [this](Connection connection) {
          accepted.push_back(connection.into_channel());
        }) {}

  void run_until(const std::function<bool()>& done) {
    const auto deadline = Clock::now() + std::chrono::seconds(60);
    Timer timer(loop.io());
    while (!done() && Clock::now() < deadline) {
      timer.after(std::chrono::milliseconds(1), [this] { loop.stop(); });
      loop.run();
    }
    REQUIRE(done());
  }

  DialSettings settings(Role role = Role::rank) const {
    return {key, {role, 7}, {"127.0.0.1"}, listener.port()};
  }

  bool dial(const DialSettings& dialling) {
    const Dialler dialler(
        loop.io(), dialling, [this](Connection connection) { dialled = connection.into_channel(); },
        [this](const std::string& text) { failure = text; });
    run_until([this] { return (dialled && !accepted.empty()) || !failure.empty(); });
    return dialled != nullptr;
  }

  Descriptor connect_stranger(const std::string& words) const {
    Descriptor socket = open_socket(AF_INET, SOCK_STREAM);
    REQUIRE(start_connecting(socket.get(), resolve("127.0.0.1", listener.port())[0]) == 0);
    pollfd writable{socket.get(), POLLOUT, 0};
    ::poll(&writable, 1, 10'000);
    ::send(socket.get(), words.data(), words.size(), MSG_NOSIGNAL);
    return socket;
  }
};

bool hung_up(const Descriptor& socket) {
  pollfd wanted{socket.get(), POLLRDHUP, 0};
  return ::poll(&wanted, 1, 0) > 0;
}

void decode_one(const std::string& json) {
  std::string framed = {0, 0, char(json.size() >> 8), char(json.size()), 0, 0, 0, 0};
  framed += json;
  std::string_view input = framed, bytes;
  nlohmann::json message;
  REQUIRE(decode_message(input, message, bytes));
}

TEST_CASE("a channel carries messages and bytes whole and in order") {
  const Role role = GENERATE(Role::rank, Role::launcher);
  Wire wire;
  REQUIRE(wire.dial(wire.settings(role)));
  CHECK(wire.dialled->encrypted() == (role == Role::launcher));
  CHECK(wire.accepted[0]->dialler().index == 7);

  const std::vector<std::string> sent{"", std::string("\0\xff", 2), std::string(9 * kMiB, 'x'),
                                      "z"};
  for (const std::string& bytes : sent) wire.dialled->send({{"size", bytes.size()}}, bytes);
  CHECK(wire.dialled->queued_bytes() > 0);
  std::vector<std::string> received;
  std::optional<ChannelEnd> end;
  wire.accepted[0]->start(
      [&](const nlohmann::json& message, std::string_view bytes) {
        CHECK(message.at("size").get<std::size_t>() == bytes.size());
        received.emplace_back(bytes);
        if (received.size() == sent.size()) wire.dialled.reset();
      },
      [&](const ChannelEnd& given) { end = given; });
  wire.run_until([&] { return end.has_value(); });
  CHECK((received == sent));
  CHECK_FALSE(end.value_or(ChannelEnd{true}).host_silent);
}

TEST_CASE("a handler may destroy its channel, and its exception ends the channel") {
  Wire wire;
  REQUIRE(wire.dial(wire.settings()));
  for (int copies = 0; copies < 3; ++copies) wire.dialled->send({{"a", 1}});
  const bool destroy = GENERATE(false, true);
  int messages = 0;
  std::string reason;
  bool far_end_knows = false;
  wire.dialled->start({}, [&](const ChannelEnd&) { far_end_knows = true; });
  wire.accepted[0]->start(
      [&](const nlohmann::json& message, std::string_view) {
        ++messages;
        destroy ? wire.accepted.clear() : void(message.at("missing"));
      },
      [&](const ChannelEnd& end) { reason = end.reason; });
  wire.run_until([&] { return far_end_knows; });
  CHECK(messages == 1);
  CHECK(reason.empty() == destroy);
}

TEST_CASE("a channel that resumes loses and repeats no message, wherever it was cut") {
  constexpr int kMessages = 200;
  Wire wire;
  REQUIRE(wire.dial(wire.settings()));
  const std::array<Channel*, 2> ends{wire.dialled.get(), wire.accepted[0].get()};
  const auto payload = [](int number) { return std::string(number * 7919 % 50'000, char(number)); };
  int sent = 0;
  std::array<int, 2> received{};
  bool has_ended = false;
  for (const int end : {0, 1}) {
    ends[end]->make_resumable({});
    ends[end]->start(
        [&, end](const nlohmann::json& message, std::string_view bytes) {
          CHECK(message.at("number").get<int>() == received[end]);
          CHECK((bytes == payload(received[end]++)));
        },
        [&](const ChannelEnd&) { has_ended = true; });
  }
  const Listener returns(wire.loop.io(), {wire.key, "127.0.0.1"}, [&](Connection connection) {
    ends[1]->resume(connection.into_socket_stream());
  });
  DialSettings dialling = wire.settings(Role::returning_rank);
  dialling.port = returns.port();
  const auto send_both_ways = [&] {
    for (Channel* end : ends) end->send({{"number", sent}}, payload(sent));
    ++sent;
  };
  const auto redial = [&] {
    bool is_made = false;
    const Dialler dialler(wire.loop.io(), dialling,
                          [&](Connection connection) {
                            ends[0]->resume(connection.into_socket_stream());
                            is_made = true;
                            send_both_ways();
                          },
                          {});
    wire.run_until([&] { return is_made; });
  };
  while (sent < kMessages) {
    for (int burst = 0; burst < 9; ++burst) send_both_ways();
    redial();
  }
  wire.run_until([&] { return received[0] == kMessages && received[1] == kMessages; });
  CHECK_FALSE(has_ended);
}

TEST_CASE("a patient dialler waits for a listener that is stopped, but not for one that is gone") {
  Wire wire;
  Descriptor stopped = listen_tcp("127.0.0.1", {});
  DialSettings dialling = wire.settings();
  dialling.port = Address::local_end(stopped.get()).port();
  dialling.timeout = std::chrono::milliseconds(1);
  dialling.is_patient = true;
  Timer death(wire.loop.io());
  death.after(std::chrono::milliseconds(1100), [&] { stopped.reset(); });
  CHECK_FALSE(wire.dial(dialling));
  CHECK_FALSE(stopped);
  CHECK_THAT(wire.failure, Mentions("refused"));
}

TEST_CASE("a patient dialler does not time out while the host is heard by another way") {
  Wire wire;
  DialSettings dialling = wire.settings();
  dialling.port = Address::local_end(listen_tcp("127.0.0.1", {}).get()).port();
  dialling.timeout = std::chrono::milliseconds(1);
  dialling.is_patient = true;
  dialling.doubts_refusals = [] { return true; };
  int turns = 0;
  dialling.is_host_heard = [&turns] { return ++turns == 1; };
  CHECK_FALSE(wire.dial(dialling));
  CHECK(turns == 2);
}

TEST_CASE("nobody is let in without the key") {
  const Role role = GENERATE(Role::rank, Role::returning_rank, Role::peer, Role::launcher);
  Wire wire;
  DialSettings dialling = wire.settings(role);
  std::string expected;
  SECTION("another secret") {
    dialling.key.secret[31] ^= std::byte{1};
    expected = "does not have the same key";
  }
  SECTION("another job") {
    dialling.key = JobKey::random();
    expected = "another job";
  }
  SECTION("another process than the wanted one") {
    dialling.listener_index = 3;
    expected = "another process of this job";
  }
  CHECK_FALSE(wire.dial(dialling));
  CHECK_THAT(wire.failure, Mentions(expected) && Mentions("127.0.0.1:"));
  CHECK(wire.accepted.empty());
}

TEST_CASE("a wrong proof, another version and a foreign protocol are hung up on") {
  Wire wire;
  Preamble preamble{.job = wire.key.job};
  std::vector<Descriptor> strangers;
  strangers.push_back(wire.connect_stranger(preamble.encode() + std::string(kSecretBytes, 'p')));
  strangers.push_back(wire.connect_stranger("GET"));
  preamble.version = kProtocolVersion + 1;
  strangers.push_back(wire.connect_stranger(preamble.encode()));
  wire.run_until([&] { return std::all_of(strangers.begin(), strangers.end(), hung_up); });
  CHECK(wire.accepted.empty());
}

TEST_CASE("a key file's key is used under TLS only") {
  Wire wire(JobKey::derived_from("0123456789abcdef\r\n"));
  DialSettings dialling = wire.settings(Role::rank);
  dialling.key = JobKey::derived_from("0123456789abcdef");
  REQUIRE(wire.dial(dialling));
  CHECK(wire.dialled->encrypted());
}

TEST_CASE("a crowd of silent strangers does not keep out the job") {
  Wire wire;
  std::vector<Descriptor> strangers(300);
  for (Descriptor& stranger : strangers) stranger = wire.connect_stranger("RIN");
  CHECK(wire.dial(wire.settings()));
  CHECK(hung_up(strangers.front()));
}

TEST_CASE("the dialler keeps the one address at which the right listener answers") {
  Wire wire;
  const PortRange port{wire.listener.port(), wire.listener.port()};
  const Descriptor silent = listen_tcp("127.0.0.2", port);
  const Listener other_job(wire.loop.io(), {JobKey::random(), "127.0.0.3", port},
                           [](Connection) {});
  DialSettings dialling = wire.settings();
  dialling.addresses = {"127.0.0.2", "127.0.0.3", "127.0.0.4"};
  SECTION("and says what each did if there is none") {
    dialling.timeout = std::chrono::seconds(1);
    CHECK_FALSE(wire.dial(dialling));
    CHECK_THAT(wire.failure, Mentions("connected, but no answer in 1 s"));
  }
  SECTION("however often it is listed") {
    dialling.addresses.resize(6, "127.0.0.1");
    REQUIRE(wire.dial(dialling));
    CHECK(wire.dialled->remote().host() == "127.0.0.1");
    CHECK(wire.accepted.size() == 1);
  }
}

TEST_CASE("the dialler names another protocol version") {
  Wire wire;
  Watch future(wire.loop.io(), listen_tcp("127.0.0.1", {}));
  Descriptor visitor;
  future.when_readable([&] {
    visitor.reset(::accept(future.descriptor(), nullptr, nullptr));
    const std::string reply = Preamble{.version = 9}.encode();
    ::send(visitor.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  });
  DialSettings dialling = wire.settings();
  dialling.port = Address::local_end(future.descriptor()).port();
  CHECK_FALSE(wire.dial(dialling));
  CHECK_THAT(wire.failure, Mentions("version 9") && Mentions("the same release"));
}

TEST_CASE("the preamble's layout is frozen") {
  const std::string bytes =
      Preamble{1, {Role::daemon, 0x01020304}, true, 0x1112131415161718}.encode();
  CHECK(to_hex(std::as_bytes(std::span(bytes))) ==
        "52494e4752554e0a00010201010203041112131415161718" + std::string(32, '0'));
  CHECK_FALSE(Preamble::decode(bytes.substr(0, 39)));
  CHECK(Preamble::decode(bytes).value_or(Preamble{}).encode() == bytes);
}

TEST_CASE("messages past the limits are refused") {
  const auto nested = [](int depth) {
    return "{\"a\":" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  decode_one(nested(kMostJsonDepth));
  decode_one(R"({"a":"\"[[[[[[[[[[[[[[[[[[[["})");
  nlohmann::json message;
  std::string_view bytes;
  const auto refusal = [&](const std::string& framed) -> std::string {
    try {
      std::string_view input = framed;
      decode_message(input, message, bytes);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  CHECK_THAT(refusal(encode_message(nlohmann::json::parse(nested(kMostJsonDepth + 1)), {})),
             Mentions("nested deeper"));
  CHECK_THAT(refusal(encode_message(5, {})), Mentions("not a JSON object"));
  CHECK_THAT(refusal({0, 0x10, 0, 1, 0, 0, 0, 0}), Mentions("limit of 1 MiB"));
  CHECK_THAT(refusal({0, 0, 0, 2, 1, 0, 0, 1}), Mentions("limit of 16 MiB"));
}

TEST_CASE("a ticket is read from its own file and no other") {
  const RankTicket ticket = RankTicket::draw(JobKey::random(), "fd00::1");
  const TicketFile file(ticket);
  CHECK_THAT(file.variable_value(), !Mentions(to_hex(ticket.key.secret)));
  ::setenv(kTicketVariable, file.variable_value().c_str(), 1);
  CHECK(inherited_ticket().value_or(RankTicket{}).to_text() == ticket.to_text());
  ::setenv(kTicketVariable, (file.variable_value() + "0").c_str(), 1);
  CHECK_THROWS_WITH(inherited_ticket(), Mentions("cannot read the job's ticket"));
  ::unsetenv(kTicketVariable);
  CHECK_FALSE(inherited_ticket());
  CHECK_THROWS_AS(Ticket::from_text("12,7070"), Error);
}

}  // namespace
}  // namespace ringrun::detail::control
