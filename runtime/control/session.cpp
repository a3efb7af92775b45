// Passes calls from the program's threads to the control thread, and their results back.
#include "runtime/control/session.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/stat.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <set>
#include <thread>

#include "base/descriptor_limit.hpp"
#include "base/library_thread.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "runtime/bootstrap/openssl.hpp"
#include "runtime/control/rank/control_client.hpp"

namespace ringrun::detail {
namespace control {
namespace {

constexpr std::chrono::seconds kVerdictTimeout{5};
// For event loops, shared memory and RDMA devices. Sockets raise the limit as they are opened.
constexpr int kStartUpDescriptors = 64;

// Other launchers give a rank a pipe, which stdio buffers fully, so a crash would lose output.
void line_buffer_stdout() {
  struct stat output {};
  if (::fstat(STDOUT_FILENO, &output) != 0 || S_ISREG(output.st_mode)) return;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::fflush(stdout);
}

class SingletonSession final : public Session {
 public:
  int rank() const noexcept override { return 0; }
  int size() const noexcept override { return 1; }
  const std::string& host_name(int) const override { return host_; }
  bool has_coordinator() const noexcept override { return false; }
  World world() const override { return {.key = key_, .id = key_.job}; }
  Table gather_table(const TableRow& row) override { return {encode_table({row}), 1}; }
  void prepare_pairing() override {}
  void dial(int) override {}
  Error report(const Error& error) noexcept override { return error; }
  void warn_once(const std::string& topic, const std::string& text) override {
    const std::lock_guard lock(mutex_);
    if (warned_topics_.insert(topic).second) log_warning(text);
  }
  void ask(const ServiceRequest&, Reply reply) override {
    reply(Answer::refuse("this process has no launcher"));
  }
  void abort(int) noexcept override {}
  void finalize() override {}

 private:
  std::string host_ = own_host_name();
  JobKey key_ = JobKey::random();
  std::mutex mutex_;
  std::set<std::string> warned_topics_;
};

struct ControlThread {
  EventLoop loop;
  std::optional<ControlClient> client;
  std::thread thread;

  std::mutex mutex;  // guards the rest
  std::condition_variable changed;
  // These two are written once, before join returns.
  Table hosts;
  std::vector<std::string> host_names;  // by id in `hosts`
  std::optional<Table> gathered;
  bool finalized = false;
  std::optional<Error> verdict;

  template <typename Change>
  void publish(Change change) {
    const std::lock_guard lock(mutex);
    change();
    changed.notify_all();
  }

  void publish_hosts(const Table& table) {
    const Column& names = table.column(0);
    publish([&] {
      hosts = table;
      for (std::uint32_t id = 0; id < names.id_count(); ++id)
        host_names.emplace_back(names.text_of(id));
    });
  }

  // Waiters are woken first: one of them may hold a lock that the listener needs.
  void publish_verdict(const Error& error, SessionListener& listener) {
    bool tell = false;
    publish([&] {
      tell = !verdict && !host_names.empty();
      if (!verdict) verdict = error;
    });
    if (tell) listener.job_failed(error);
  }

  void run(SessionListener& listener) noexcept {
    ::pthread_setname_np(::pthread_self(), "ringrun-control");
    for (;;) {
      try {
        return loop.run();
      } catch (const std::exception& error) {
        const Error failure(Fault::internal,
                            fmt::format("the control thread failed: {}", error.what()));
        publish_verdict(failure, listener);
      }
    }
  }
};

class JobSession;

// The session that joined through PMI, of which a process has one at most.
std::atomic<JobSession*> pmi_session = nullptr;

class JobSession final : public Session {
 public:
  JobSession(LaunchInfo launch, const Options& options, const Journal& journal,
             SessionListener& listener)
      : rank_(launch.rank), size_(launch.size) {
    const bool uses_pmi = launch.pmi != nullptr;
    ControlThread& control = *control_;
    ControlEvents events{
        .on_welcome = [&control](const Table& hosts) { control.publish_hosts(hosts); },
        .on_gathered =
            [&control](Table table) {
              control.publish([&] { control.gathered = std::move(table); });
            },
        .on_finalized = [&control] { control.publish([&] { control.finalized = true; }); },
        .on_verdict =
            [&control, &listener](const Verdict& verdict) {
              control.publish_verdict(verdict.to_error(), listener);
            }};
    control.client.emplace(control.loop.io(), std::move(launch), options, journal, listener,
                           std::move(events));
    control.thread = start_library_thread([&control, &listener] { control.run(listener); });
    if (uses_pmi) pmi_session = this;
  }

  ~JobSession() override {
    if (pmi_session == this) pmi_session = nullptr;
    // In a forked child the thread does not exist, and the epoll set is the parent's.
    if (forked()) {
      [[maybe_unused]] const ControlThread* abandoned = control_.release();
      return;
    }
    leave();
  }

  void leave() {
    if (forked() || !control_->thread.joinable()) return;
    control_->publish([this] {
      if (!control_->verdict) control_->verdict = Error(Fault::internal, "the session has ended");
    });
    post([](ControlClient& client) { client.leave(); });
    control_->loop.stop();
    control_->thread.join();
  }

  void await_welcome() {
    await([this] { return !control_->host_names.empty(); });
  }

  int rank() const noexcept override { return rank_; }
  int size() const noexcept override { return size_; }
  const std::string& host_name(int rank) const override {
    return control_->host_names[control_->hosts.column(0).id_of(rank)];
  }
  World world() const override { return control_->client->world(); }
  WaitMeter* wait_meter() noexcept override { return &control_->client->wait_meter(); }

  Table gather_table(const TableRow& row) override {
    std::size_t bytes = 0;
    for (const std::string& text : row) bytes += text.size();
    if (bytes > kMaxRowBytes) {
      throw Error(Fault::internal,
                  "a row to gather is past the limit of " + format_bytes(kMaxRowBytes));
    }
    return gather([row](ControlClient& client) { client.gather(row); });
  }

  void prepare_pairing() override {
    openssl();  // here, since the program may have called from a constructor that dlopen runs
    gather([](ControlClient& client) { client.gather_contacts(); });
  }

  void dial(int peer) override {
    refuse_in_child();
    if (peer < 0 || peer >= size_ || peer == rank_) {
      throw Error(Fault::internal, fmt::format("cannot pair with rank {}", peer));
    }
    post([peer](ControlClient& client) { client.dial(peer); });
  }

  Error report(const Error& error) noexcept override {
    if (forked()) return error;
    post([error](ControlClient& client) { client.report(error); });
    return await_verdict().value_or(error);
  }

  void warn_once(const std::string& topic, const std::string& text) override {
    if (!forked()) post([topic, text](ControlClient& client) { client.warn_once(topic, text); });
  }

  void ask(const ServiceRequest& request, Reply reply) override {
    refuse_in_child();
    post([request, reply](ControlClient& client) { client.ask(request, reply); });
  }

  void abort(int exit_status) noexcept override {
    if (forked()) return;
    post([exit_status](ControlClient& client) { client.abort(exit_status); });
    await_verdict();
  }

  void finalize() override {
    refuse_in_child();
    post([](ControlClient& client) { client.finalize(); });
    await([this] { return control_->finalized; });
  }

 private:
  bool forked() const noexcept { return ::getpid() != owner_; }

  void refuse_in_child() const {
    if (!forked()) return;
    throw Error(Fault::invalid_argument, "a forked child is not a rank of the job",
                "call the library from the parent only");
  }

  void post(std::function<void(ControlClient&)> task) {
    control_->loop.post([&client = *control_->client, task = std::move(task)] { task(client); });
  }

  Table gather(std::function<void(ControlClient&)> give_row) {
    refuse_in_child();
    post(std::move(give_row));
    Table table;
    await([&] {
      if (control_->gathered) table = *std::exchange(control_->gathered, std::nullopt);
      return table.rows() > 0;
    });
    return table;
  }

  template <typename Condition>
  void await(Condition done) {
    std::unique_lock lock(control_->mutex);
    while (!done()) {
      if (control_->verdict) throw Error(*control_->verdict);
      control_->changed.wait(lock);
    }
  }

  std::optional<Error> await_verdict() {
    std::unique_lock lock(control_->mutex);
    if (std::this_thread::get_id() != control_->thread.get_id()) {
      control_->changed.wait_for(lock, kVerdictTimeout,
                                 [this] { return control_->verdict || control_->finalized; });
    }
    return control_->verdict;
  }

  int rank_;
  int size_;
  pid_t owner_ = ::getpid();
  std::unique_ptr<ControlThread> control_ = std::make_unique<ControlThread>();
};

// Other launchers do not say which rank exited without finalizing, so the rank says it itself.
// This runs after the program's own exit handlers, which may still finalize.
__attribute__((destructor)) void leave_at_exit() {
  JobSession* session = pmi_session.exchange(nullptr);
  if (session == nullptr) return;
  std::fflush(stdout);  // the verdict may end this process before exit() would do it
  session->leave();
}

}  // namespace
}  // namespace control

std::vector<std::string> Session::all_gather(const std::string& text) {
  const control::Table table = gather_table({text});
  std::vector<std::string> texts;
  texts.reserve(table.rows());
  for (int row = 0; row < table.rows(); ++row) texts.emplace_back(table.column(0)[row]);
  return texts;
}

std::unique_ptr<Session> Session::join(const Options& options, const Journal& journal,
                                       SessionListener& listener, const StoreBootstrap* bootstrap) {
  make_room_for_descriptors(control::kStartUpDescriptors);
  control::LaunchInfo launch = control::find_launch_info(bootstrap);
  if (launch.pmi) control::line_buffer_stdout();
  if (launch.alone()) return std::make_unique<control::SingletonSession>();
  auto session =
      std::make_unique<control::JobSession>(std::move(launch), options, journal, listener);
  session->await_welcome();
  return session;
}

}  // namespace ringrun::detail
