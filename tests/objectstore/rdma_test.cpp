// The client and the server on the strict model of a device, with real HTTP on loopback.
#include <dlfcn.h>
#include <netinet/in.h>
#include <poll.h>

#include <csignal>
#include <thread>

#include "base/net/socket.hpp"
#include "objectstore/client/client.hpp"
#include "objectstore/server/http_server.hpp"
#include "tests/objectstore/test_root.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/cuda.h"
#include "tests/transport/verbs/model.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace ringrun::detail::store {
namespace {

const Credentials kTestKeys{"testkey", "testsecret"};

std::string numbered_text(std::size_t bytes) {
  std::string text;
  for (int number = 0; text.size() < bytes; ++number) text += std::to_string(number) + "......";
  return text.substr(0, bytes);
}

struct Devices {
  std::vector<model::DeviceSpec> server{model::roce_device("10.0.0.1")};
  std::vector<model::DeviceSpec> client{model::roce_device("10.0.0.2", 5)};
};

struct TwoHosts {
  explicit TwoHosts(const Devices& devices = {})
      : server_host(fabric, devices.server), client_host(fabric, devices.client) {}

  model::Fabric fabric;
  model::Host server_host;
  model::Host client_host;
  Descriptor listener = listen_tcp("127.0.0.1", {});
  Address address = Address::local_end(listener.get());
  std::string url = "http://" + address.host_and_port();

  ClientSettings client_settings(PathChoice choice) {
    return {{url, kTestKeys}, {choice, {}, &client_host}};
  }
};

struct ServedStore : TwoHosts {
  explicit ServedStore(RdmaSettings rdma = {}, HttpSettings http = {}, const Devices& devices = {})
      : TwoHosts(devices) {
    std::signal(SIGPIPE, SIG_IGN);
    rdma.api = &server_host;
    http.log = [](const auto&, bool) {};
    service.emplace(ServiceSettings{root.path, kTestKeys, false, true, rdma}, address.host());
    server.emplace(*service, Descriptor(::dup(listener.get())), http);
  }

  TestRoot root;
  std::jthread wire{[this](const std::stop_token& token) {
    for (; !token.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(100))) {
      fabric.advance();
    }
  }};
  std::optional<Service> service;
  std::optional<HttpServer> server;
};

// Offers RDMA, and then gives every PUT a plain 200, as a server behind the same balancer might.
void serve_while_ignoring_tokens(int listener, const std::string& address, std::string& stored) {
  pollfd waiting{listener, POLLIN, 0};
  ::poll(&waiting, 1, 60'000);
  const Descriptor socket(::accept(listener, nullptr, nullptr));
  std::string head;
  for (char next = 0; ::read(socket.get(), &next, 1) == 1;) {
    head += next;
    if (!head.ends_with("\r\n\r\n")) continue;
    std::string reply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nETag: \"1\"\r\n";
    if (head.starts_with("PUT")) {
      stored.resize(std::stoul(head.substr(head.find("Content-Length: ") + 16)));
      if (!stored.empty()) ::recv(socket.get(), stored.data(), stored.size(), MSG_WAITALL);
    } else {
      reply += "x-amz-rdma-reply: 200\r\nx-amz-rdma-session: " + std::string(32, '0') +
               "\r\nx-amz-rdma-address: " + address + "\r\n";
    }
    reply += "\r\n";
    ::send(socket.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    head.clear();
  }
}

}  // namespace

TEST_CASE("RDMA fills exactly the bytes that were asked for") {
  ServedStore store;
  store.client_host.lock_limit_bytes = GENERATE(std::optional<std::size_t>(), 1 * kMiB);
  Client client(store.client_settings(PathChoice::rdma));
  for (const std::size_t bytes : {std::size_t{0}, std::size_t{1}, 512 * kKiB, 3 * kMiB + 7}) {
    const std::string data = numbered_text(bytes);
    store.root.add("a", data);
    std::string buffer(bytes + 5, '#');
    const TransferResult whole = client.read_whole({"data", "a"}, buffer);
    CHECK((whole.by_rdma() && whole.bytes == bytes && buffer == data + "#####"));
    buffer.assign(bytes / 2, '#');
    client.read({"data", "a"}, bytes / 3, buffer);
    CHECK((buffer == data.substr(bytes / 3, bytes / 2)));
  }
  CHECK(store.fabric.requests[IBV_WR_RDMA_WRITE] > 0);
  CAPTURE(store.fabric.violations);
  CHECK(store.fabric.violations.empty());
}

TEST_CASE("RDMA stores what was lent, in parts if little memory may be pinned") {
  ServedStore store;
  store.client_host.lock_limit_bytes = 7 * kMiB;
  Client client(store.client_settings(PathChoice::rdma));
  for (const std::size_t bytes : {std::size_t{0}, std::size_t{1}, 6 * kMiB + 7}) {
    const std::string data = numbered_text(bytes);
    store.client_host.read_only = std::as_bytes(std::span(data));
    const TransferResult done = client.write({"data", "a"}, data);
    CHECK(done.etag.ends_with("-2\"") == (bytes > 1));
    CHECK((read_file(store.root.path + "/data/a", 8 * kMiB) == data));
  }
  CHECK(store.fabric.requests[IBV_WR_RDMA_READ] > 0);
  CAPTURE(store.fabric.violations);
  CHECK(store.fabric.violations.empty());
}

TEST_CASE("RDMA reaches a GPU's memory in place, or else through the host") {
  REQUIRE(::dlopen(RINGRUN_CUDA_MODEL, RTLD_NOW) != nullptr);
  test_cuda_start(0);
  const auto [takes_dma_bufs, checksums] =
      GENERATE(std::pair(true, false), std::pair(true, true), std::pair(false, true));
  ServedStore store;
  store.client_host.takes_dma_bufs = takes_dma_bufs;
  ClientSettings settings = store.client_settings(PathChoice::rdma);
  settings.checksums = checksums;
  Client client(settings);
  const std::string data = numbered_text(kMiB + 7);
  auto* const memory = static_cast<char*>(test_cuda_alloc(TEST_CUDA_DEVICE, 3 * kMiB));
  const std::span target(memory + data.size() + 100, data.size());
  test_cuda_copy_async(memory + 5, data.data(), data.size(), nullptr);
  const long long uploaded = test_cuda_count("uploaded bytes");
  const long long downloaded = test_cuda_count("downloaded bytes");
  const long long flushes = test_cuda_count("cuFlushGPUDirectRDMAWrites");

  CHECK(client.write({"data", "a"}, {memory + 5, data.size()}).by_rdma());
  CHECK((read_file(store.root.path + "/data/a", 8 * kMiB) == data));
  CHECK(client.read_whole({"data", "a"}, target).by_rdma());
  CHECK((test_cuda_count("uploaded bytes") == uploaded) == takes_dma_bufs);
  CHECK((test_cuda_count("downloaded bytes") == downloaded) == !checksums);
  CHECK((test_cuda_count("cuFlushGPUDirectRDMAWrites") > flushes) == takes_dma_bufs);
  std::string found(data.size(), '#');
  test_cuda_copy(found.data(), target.data(), found.size());
  CHECK((found == data));
  CHECK_THROWS_WITH(client.read_whole({"data", "a"}, target.subspan(1)), Mentions("the buffer"));
  CHECK(store.client_host.dma_bufs_held == 0);
  test_cuda_free(memory);
  CAPTURE(store.fabric.violations);
  CHECK(store.fabric.violations.empty());
}

TEST_CASE("an RDMA PUT that is cut off or damaged leaves the old object") {
  ServedStore store;
  store.root.add("a", "old");
  HttpConnection connection({store.url, kTestKeys});
  RdmaPath path(connection, {PathChoice::rdma, {}, &store.client_host});
  const std::string data = "new";
  HttpCall call{"PUT", "/data/a"};
  SECTION("by the fabric") {
    store.fabric.drops_packets = true;
    CHECK_THROWS_WITH(path.send(call, data), Mentions("RdmaTransferFailed"));
  }
  SECTION("in memory") {
    call.headers["x-amz-checksum-crc32"] = "AAAAAA==";
    CHECK_THAT(explain(path.send(call, data).value_or(Reply())), Mentions("BadDigest"));
  }
  CHECK(read_file(store.root.path + "/data/a", kMiB) == "old");
  CHECK(std::filesystem::is_empty(store.root.path + "/.ringrun-store-1/staging"));
}

TEST_CASE("a window shrinks when the program has pinned most of its allowance") {
  ServedStore store;
  store.client_host.lock_limit_bytes = 4 * kMiB;
  const Device device({}, store.client_host);
  const std::string data = numbered_text(3 * kMiB);
  const MemoryRegion pinned(device, data.data(), data.size(), Access::source);
  store.root.add("a", data);
  std::string buffer(data.size(), '#');
  const PathChoice choice = GENERATE(PathChoice::automatic, PathChoice::rdma);
  CHECK(Client(store.client_settings(choice)).read_whole({"data", "a"}, buffer).by_rdma());
  CHECK((buffer == data));
}

TEST_CASE("a fabric that drops packets leads to HTTP, and says so") {
  ServedStore store;
  store.fabric.drops_packets = true;
  store.root.add("a", "data");
  std::string buffer(4, '#');
  const TransferResult done =
      Client(store.client_settings(PathChoice::automatic)).read_whole({"data", "a"}, buffer);
  CHECK(buffer == "data");
  CHECK_THAT(done.http_reason, Mentions("RdmaTransferFailed"));
  CHECK_THROWS_WITH(
      Client(store.client_settings(PathChoice::rdma)).read_whole({"data", "a"}, buffer),
      Mentions("RDMA was asked for"));
}

TEST_CASE("the store takes the ports that its HTTP takes, and else the fastest") {
  const auto fast_infiniband = [](std::uint16_t lid) {
    model::DeviceSpec spec = model::infiniband_device(lid);
    spec.name = "fast";
    spec.speed = 128;
    return spec;
  };
  const model::DeviceSpec near = model::roce_device("127.0.0.1");
  const bool server_has_near = GENERATE(true, false);
  Devices devices{{fast_infiniband(1)}, {fast_infiniband(2), near}};
  if (server_has_near) devices.server.push_back(near);
  ServedStore store({}, {}, devices);
  store.root.add("a", "data");
  std::string buffer(4, '#');
  Client client(store.client_settings(PathChoice::rdma));
  client.read_whole({"data", "a"}, buffer);
  CHECK(buffer == "data");
  for (const model::Pair& pair : store.fabric.pairs) {
    CHECK(model::card_of(pair.context).spec.name == (server_has_near ? "model0" : "fast"));
  }
}

TEST_CASE("on an old kernel, a forked child keeps the neighbours of a client's buffer") {
  ServedStore store;
  store.client_host.is_before_linux_5_13 = true;
  store.root.add("old", "");
  Client client(store.client_settings(PathChoice::rdma));
  const std::string data = numbered_text(5000);
  std::string buffer(6000, '#');
  client.write({"data", "a"}, data);
  client.read_whole({"data", "a"}, buffer);
  CHECK(buffer == data + std::string(1000, '#'));
  CHECK_FALSE(store.client_host.has_hidden(data.data()));
  CHECK_FALSE(store.client_host.has_hidden(buffer.data()));
}

TEST_CASE("sessions are limited, and a closed one makes room") {
  ServedStore store({.most_sessions = 1});
  store.root.add("a", "data");
  std::string buffer(4, '#');
  const auto read = [&](Client& client) { return client.read_whole({"data", "a"}, buffer); };
  {
    Client first(store.client_settings(PathChoice::automatic));
    Client second(store.client_settings(PathChoice::automatic));
    CHECK(read(first).by_rdma());
    CHECK_THAT(read(second).http_reason, Mentions("--max-sessions"));
  }
  Client third(store.client_settings(PathChoice::automatic));
  CHECK(read(third).by_rdma());
}

TEST_CASE("a client whose session has expired opens another") {
  ServedStore store({.idle_limit = std::chrono::seconds(0)});
  Client client(store.client_settings(PathChoice::rdma));
  for (const char* data : {"old", "new"}) {
    store.root.add("a", data);
    std::string buffer(3, '#');
    client.read_whole({"data", "a"}, buffer);
    CHECK(buffer == data);
    CHECK(store.fabric.pairs.size() == 2);
    store.service->tidy();
    CHECK(store.fabric.pairs.size() == 1);
  }
}

TEST_CASE("an object that is replaced between two windows is not read as a mixture") {
  ServedStore store;
  store.client_host.lock_limit_bytes = 1 * kMiB;
  store.root.add("a", numbered_text(2 * kMiB));
  Client client(store.client_settings(PathChoice::rdma));
  CHECK_THROWS_WITH(client.read_to({"data", "a"}, {0, UINT64_MAX},
                                   [&](auto) { store.root.add("a", std::string(3 * kMiB, 'x')); }),
                    Mentions("replaced"));
}

TEST_CASE("a plain 200 is not taken for an RDMA PUT's success") {
  TwoHosts hosts;
  Device device({}, hosts.server_host);
  CompletionQueue completions(device, 128);
  const QueuePair pair(device, completions, {});
  std::string stored;
  std::jthread server(serve_while_ignoring_tokens, hosts.listener.get(), pair.address(),
                      std::ref(stored));
  SECTION("so it is sent again with a body") {
    CHECK_THAT(
        Client(hosts.client_settings(PathChoice::automatic)).write({"b", "k"}, "data").http_reason,
        Mentions("did not confirm"));
    server.join();
    CHECK(stored == "data");
  }
  SECTION("or fails, if RDMA was insisted on") {
    CHECK_THROWS_WITH(Client(hosts.client_settings(PathChoice::rdma)).write({"b", "k"}, "data"),
                      Mentions("did not confirm"));
  }
}

TEST_CASE("a connection that never signs a request is closed") {
  ServedStore store({.enabled = false}, {.auth_timeout = std::chrono::seconds(0)});
  const Descriptor unsigned_client(::socket(AF_INET, SOCK_STREAM, 0));
  REQUIRE(::connect(unsigned_client.get(), store.address.data(), store.address.size()) == 0);
  pollfd closed{unsigned_client.get(), POLLIN, 0};
  // Each byte would put off a plain idle timeout.
  for (int turn = 0; turn < 3000 && ::poll(&closed, 1, 10) == 0; ++turn) {
    ::send(unsigned_client.get(), "G", 1, MSG_NOSIGNAL);
    store.server->tidy();
  }
  CHECK(closed.revents != 0);
}

}  // namespace ringrun::detail::store
