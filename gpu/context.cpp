#include "gpu/context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "base/error.hpp"

namespace ringrun::detail::gpu {
namespace {

constexpr int kHighestPriority = -100;  // the driver clamps it
constexpr std::size_t kLeastPinnedBytes = 4096;

std::mutex contexts_mutex;
Context* newest_context = nullptr;

int size_class(std::size_t bytes) {
  return std::countr_zero(std::bit_ceil(std::max(bytes, kLeastPinnedBytes)));
}

[[noreturn]] void throw_cuda_error(cu::Result result, std::string_view action,
                                   std::string_view place) {
  std::string_view remedy;
  if (result >= cu::kIllegalAddress && result <= cu::kLaunchFailed)
    remedy = "an earlier kernel may be the cause, which compute-sanitizer would find";
  if (result == cu::kNotSupported) remedy = "use a driver for CUDA 12 or later";
  throw Error(result == cu::kOutOfMemory ? Fault::out_of_memory : Fault::system,
              fmt::format("cannot {} on {}: {}", action, place, describe(result)), remedy);
}

template <typename Item>
Item take_spare(std::mutex& mutex, std::vector<Item>& spares) {
  const std::lock_guard lock(mutex);
  if (spares.empty()) return nullptr;
  Item item = spares.back();
  spares.pop_back();
  return item;
}

template <typename Item>
void add_spare(std::mutex& mutex, std::vector<Item>& spares, Item item) noexcept {
  const std::lock_guard lock(mutex);
  try {
    spares.push_back(item);
  } catch (const std::bad_alloc&) {
    // The item stays with the driver until the context ends.
  }
}

}  // namespace

Context& Context::of(cu::Context handle) {
  unsigned long long id = 0;
  if (const cu::Result result = driver().context_id(handle, &id))
    throw_cuda_error(result, "identify a context", "a GPU");
  const std::lock_guard lock(contexts_mutex);
  for (Context* known = newest_context; known != nullptr; known = known->older_) {
    if (known->id_ == id) return *known;
  }
  auto* added = new Context(handle, id);
  added->older_ = std::exchange(newest_context, added);
  return *added;
}

Context& Context::primary(int ordinal) {
  std::unique_lock lock(contexts_mutex);
  static auto& primaries = *new std::map<int, Context*>;
  if (Context* known = primaries[ordinal]; known != nullptr && known->is_alive()) return *known;
  lock.unlock();
  cu::Context handle = nullptr;
  if (const cu::Result result = driver().retain_primary_context(&handle, ordinal))
    throw_cuda_error(result, "make a context", fmt::format("GPU {}", ordinal));
  Context& context = of(handle);
  lock.lock();
  primaries[ordinal] = &context;
  return context;
}

Context::Context(cu::Context handle, unsigned long long id) : handle_(handle), id_(id) {
  const Scope scope(*this);
  check(driver().context_device(&ordinal_), "identify a context");
  std::array<char, 32> bus_id{};
  driver().device_bus_id(bus_id.data(), bus_id.size() - 1, ordinal_);
  name_ = fmt::format("GPU {} ({})", ordinal_, bus_id.data());
  check(driver().device_uuid(&uuid_, ordinal_), "read the UUID");
  for (cu::Stream& stream : streams_) {
    check(driver().create_stream(&stream, cu::kStreamNonBlocking, kHighestPriority),
          "create a stream");
  }
}

Context::Scope::Scope(const Context& context) {
  context.check(driver().push_context(context.handle_), "enter the context");
  driver().exchange_capture_mode(&capture_mode_);
}

Context::Scope::~Scope() {
  driver().exchange_capture_mode(&capture_mode_);
  cu::Context ours = nullptr;
  driver().pop_context(&ours);
}

int Context::attribute(int which) const {
  int value = 0;
  return driver().device_attribute(&value, which, ordinal_) == cu::kSuccess ? value : 0;
}

bool Context::is_alive() const noexcept {
  unsigned long long id = 0;
  return driver().context_id(handle_, &id) == cu::kSuccess && id == id_;
}

void Context::fail(cu::Result result, std::string_view action) const {
  throw_cuda_error(result, action, name_);
}

void Context::copy(Lane lane, void* to, const void* from, std::size_t bytes) const {
  if (bytes == 0) return;
  const Scope scope(*this);
  check(driver().copy(cu::address_of(to), cu::address_of(from), bytes, stream(lane)),
        "copy a buffer");
}

void Context::give_back(cu::Result (*release)(cu::Address), cu::Address address) const noexcept {
  try {
    if (!is_alive()) return;
    const Scope scope(*this);
    release(address);
  } catch (const std::exception&) {
    // A context that has failed frees it all when it ends.
  }
}

Event::Event(Context& context, cu::Stream stream) : Event() {
  const Context::Scope scope(context);
  context_ = &context;
  event_ = take_spare(context.pools_mutex_, context.spare_events_);
  if (event_ == nullptr)
    context.check(driver().create_event(&event_, cu::kEventNoTiming), "create an event");
  context.check(driver().record_event(event_, stream), "record an event");
}

Event Event::after(Context& context, Lane lane) { return {context, context.stream(lane)}; }

Event Event::after_program(Context& context, cu::Stream stream) {
  const Context::Scope scope(context);
  int capture = 0;
  const cu::Result answer = driver().stream_is_capturing(stream, &capture);
  if (capture != 0 || answer == cu::kWouldJoinCapture) {
    throw Error(Fault::invalid_argument,
                "the call's stream, or one that it waits for, is being captured into a CUDA graph",
                "communicate outside the capture");
  }
  context.check(answer, "use the program's stream");
  const cu::Result state = driver().query_stream(stream);
  if (state == cu::kSuccess) return {};
  if (state != cu::kNotReady) context.check(state, "finish the program's earlier work");
  // An event must be of its stream's context, which need not be the buffer's.
  cu::Context owner = nullptr;
  context.check(driver().stream_context(stream, &owner), "use the program's stream");
  return {owner == context.handle() ? context : Context::of(owner), stream};
}

bool Event::is_reached() {
  if (event_ == nullptr) return true;
  const Context::Scope scope(*context_);
  const cu::Result state = driver().query_event(event_);
  if (state == cu::kNotReady) return false;
  context_->check(state, "finish queued work");
  release();
  return true;
}

void Event::wait() {
  if (event_ == nullptr) return;
  const Context::Scope scope(*context_);
  context_->check(driver().wait_for_event(event_), "finish queued work");
  release();
}

void Event::settle() noexcept {
  try {
    if (event_ != nullptr && context_->is_alive()) wait();
  } catch (const std::exception&) {
    // A context that has failed runs nothing more.
  }
  release();
}

void Event::release() noexcept {
  if (event_ != nullptr)
    add_spare(context_->pools_mutex_, context_->spare_events_, std::exchange(event_, nullptr));
}

PinnedBuffer::PinnedBuffer(Context& context, std::size_t bytes)
    : context_(&context),
      data_(take_spare(context.pools_mutex_, context.spare_pinned_[size_class(bytes)])),
      bytes_(bytes) {
  if (data_ != nullptr) return;
  const Context::Scope scope(context);
  void* memory = nullptr;
  context.check(driver().allocate_pinned(&memory, std::size_t{1} << size_class(bytes),
                                         cu::kHostAllocPortable),
                "allocate pinned host memory");
  data_ = static_cast<std::byte*>(memory);
}

PinnedBuffer::~PinnedBuffer() {
  if (data_ != nullptr)
    add_spare(context_->pools_mutex_, context_->spare_pinned_[size_class(bytes_)], data_);
}

}  // namespace ringrun::detail::gpu
