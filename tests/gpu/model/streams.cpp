// The model's streams and events. Work runs only when something depends on it.
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "tests/gpu/model/model.hpp"

struct CUevent_st {
  cu::Context context;
  unsigned long long context_id;
  model::Point point{};
  int polls = 0;
};

namespace model {
namespace {

constexpr int kPollsInVain = 2;

std::uint64_t works_done(cu::Stream stream) {
  return stream->works_queued - stream->pending.size();
}

bool is_past(const Point& point) {
  return point.stream == nullptr || works_done(point.stream) >= point.works;
}

Point end_of(cu::Stream stream) { return {stream, stream->works_queued}; }

// False if some work before the point must go on waiting.
bool run_to(const Point& point) {
  while (!is_past(point)) {
    const Work& work = point.stream->pending.front();
    if (!std::ranges::all_of(work.after, run_to) || (work.may_run && !work.may_run())) return false;
    if (work.run && point.stream->context->sticky == cu::kSuccess) work.run();
    point.stream->pending.pop_front();
  }
  return true;
}

void wait_for(const Point& point) {
  while (!run_to(point)) {
    state().mutex.unlock();
    ::usleep(200);
    state().mutex.lock();
  }
}

void poll(const Point& point, int& polls) {
  require(is_past(point) || (++polls > kPollsInVain && run_to(point)), cu::kNotReady);
}

CUevent_st& checked(cu::Event event) {
  if (event->context_id != event->context->id) violation("an event is used after its context");
  require(event->context->sticky == cu::kSuccess, event->context->sticky);
  return *event;
}

}  // namespace

cu::Stream add_stream(cu::Context context, bool joins_default_stream) {
  static auto* const all = new std::deque<CUstream_st>;
  all->push_back({context, context->id, joins_default_stream});
  return context->streams.emplace_back(&all->back());
}

cu::Stream resolve(cu::Stream stream) {
  // Null, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD.
  if (cu::address_of(stream) <= 2) return current_context()->default_stream;
  if (stream->context_id != stream->context->id) violation("a stream is used after its context");
  require(stream->context->sticky == cu::kSuccess, stream->context->sticky);
  return stream;
}

void enqueue(cu::Stream stream, Work work) {
  if (stream->is_capturing) violation("work is queued on a stream that is being captured");
  cu::Stream default_stream = stream->context->default_stream;
  if (stream->joins_default_stream) work.after.push_back(end_of(default_stream));
  for (cu::Stream other : stream->context->streams) {
    if (stream == default_stream && other->joins_default_stream)
      work.after.push_back(end_of(other));
  }
  stream->pending.push_back(std::move(work));
  ++stream->works_queued;
  stream->polls = 0;
}

void finish(cu::Stream stream) { wait_for(end_of(stream)); }

void finish(cu::Context context) {
  for (cu::Stream stream : std::vector(context->streams)) finish(stream);
}

CUDA_API cuStreamCreateWithPriority(cu::Stream* stream, unsigned flags, int /*priority*/) {
  return entry(__func__, [&] {
    *stream = add_stream(current_context(), (flags & cu::kStreamNonBlocking) == 0);
  });
}

CUDA_API cuStreamGetCtx(cu::Stream stream, cu::Context* context) {
  return entry(__func__, [&] { *context = resolve(stream)->context; });
}

// Only marks the stream: the model has no graphs.
CUDA_API cuStreamBeginCapture_v2(cu::Stream stream, int /*mode*/) {
  return entry(__func__, [&] {
    resolve(stream)->is_capturing = true;
    ++state().captures;
  });
}

CUDA_API cuStreamEndCapture(cu::Stream stream, void** /*graph*/) {
  return entry(__func__, [&] {
    require(std::exchange(resolve(stream)->is_capturing, false));
    --state().captures;
  });
}

CUDA_API cuStreamIsCapturing(cu::Stream handle, int* status) {
  return entry(__func__, [&] {
    cu::Stream stream = resolve(handle);
    for (cu::Stream other : stream->context->streams) {
      require(stream != stream->context->default_stream || !other->joins_default_stream ||
                  !other->is_capturing,
              cu::kWouldJoinCapture);
    }
    *status = int(stream->is_capturing);
  });
}

CUDA_API cuStreamQuery(cu::Stream handle) {
  return entry(__func__, [&] {
    cu::Stream stream = resolve(handle);
    // The default stream is busy while one that joins it is.
    for (cu::Stream other : stream->context->streams) {
      if (other == stream ||
          (stream == stream->context->default_stream && other->joins_default_stream))
        poll(end_of(other), other->polls);
    }
  });
}

CUDA_API cuStreamSynchronize(cu::Stream handle) {
  return entry(__func__, [&] {
    enqueue(resolve(handle), {});
    finish(resolve(handle));
  });
}

CUDA_API cuStreamWaitEvent(cu::Stream stream, cu::Event event, unsigned /*flags*/) {
  return entry(__func__, [&] { enqueue(resolve(stream), {{}, {checked(event).point}}); });
}

// Waits for the word to be at least `value`.
CUDA_API cuStreamWaitValue32_v2(cu::Stream stream, cu::Address word, std::uint32_t value,
                                unsigned flags) {
  return entry(__func__, [&] {
    require(flags == 0);
    auto* storage = reinterpret_cast<std::uint32_t*>(storage_of(word, sizeof value));
    enqueue(resolve(stream),
            {{}, {}, [=] { return __atomic_load_n(storage, __ATOMIC_ACQUIRE) >= value; }});
  });
}

CUDA_API cuEventCreate(cu::Event* event, unsigned /*flags*/) {
  return entry(__func__, [&] {
    static auto* const all = new std::deque<CUevent_st>;
    all->push_back({current_context(), current_context()->id});
    *event = &all->back();
  });
}

CUDA_API cuEventRecord(cu::Event event, cu::Stream handle) {
  return entry(__func__, [&] {
    cu::Stream stream = resolve(handle);
    require(checked(event).context == stream->context, cu::kInvalidHandle);
    enqueue(stream, {});
    event->point = end_of(stream);
    event->polls = 0;
  });
}

CUDA_API cuEventQuery(cu::Event event) {
  return entry(__func__, [&] { poll(checked(event).point, event->polls); });
}

CUDA_API cuEventSynchronize(cu::Event event) {
  return entry(__func__, [&] { wait_for(Point(checked(event).point)); });
}

}  // namespace model
