#include "runtime/control/rank/python_frames.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>

namespace ringrun::detail::control {
namespace {

// Python 3.9 and later have these. An object is a void*.
struct PythonFunctions {
  template <typename Function>
  Function* find(const char* name) {
    void* const symbol = is_complete ? ::dlsym(RTLD_DEFAULT, name) : nullptr;
    is_complete = symbol != nullptr;
    return reinterpret_cast<Function*>(symbol);
  }

#define RINGRUN_PYTHON(name, ...) std::add_pointer_t<__VA_ARGS__> name = find<__VA_ARGS__>(#name)
  bool is_complete = true;
  RINGRUN_PYTHON(Py_IsInitialized, int());
  RINGRUN_PYTHON(Py_DecRef, void(void*));
  RINGRUN_PYTHON(PyErr_Clear, void());
  RINGRUN_PYTHON(PyGILState_Check, int());
  RINGRUN_PYTHON(PyGILState_Ensure, int());
  RINGRUN_PYTHON(PyGILState_Release, void(int));
  RINGRUN_PYTHON(PyGILState_GetThisThreadState, void*());
  RINGRUN_PYTHON(PyThreadState_Swap, void*(void*));
  RINGRUN_PYTHON(PyThreadState_GetFrame, void*(void*));
  RINGRUN_PYTHON(PyFrame_GetBack, void*(void*));
  RINGRUN_PYTHON(PyFrame_GetCode, void*(void*));
  RINGRUN_PYTHON(PyFrame_GetLineNumber, int(void*));
  RINGRUN_PYTHON(PySys_GetObject, void*(const char*));
  RINGRUN_PYTHON(PyObject_CallObject, void*(void*, void*));
  RINGRUN_PYTHON(PyObject_GetAttrString, void*(void*, const char*));
  RINGRUN_PYTHON(PyDict_Next, int(void*, ssize_t*, void**, void**));
  RINGRUN_PYTHON(PyLong_AsUnsignedLong, unsigned long(void*));
  RINGRUN_PYTHON(PyUnicode_AsUTF8, const char*(void*));
#undef RINGRUN_PYTHON
  // From 3.10 on. Python 3.9 has its frame objects already, and makes none when asked.
  int (*PyGC_Disable)() = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "PyGC_Disable"));
  int (*PyGC_Enable)() = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "PyGC_Enable"));
};

const PythonFunctions& python() {
  static const PythonFunctions functions;
  return functions;
}

// Making a frame object can start a collection. That would run the program's finalizers in a place
// of ours, and can deadlock Python 3.11 inside sys._current_frames(). Returns whether it was on.
bool stop_garbage_collector() {
  return python().PyGC_Disable != nullptr && python().PyGC_Disable() != 0;
}

struct PythonLines {
  std::size_t bytes = 0;
  std::array<char, kMostPythonBytes> text;

  std::string_view view() const { return {text.data(), bytes}; }
};

// It lives as long as the code.
const char* text_of_code(void* code, const char* attribute) {
  void* const value = python().PyObject_GetAttrString(code, attribute);
  const char* const text = value != nullptr ? python().PyUnicode_AsUTF8(value) : nullptr;
  python().Py_DecRef(value);
  if (text == nullptr) python().PyErr_Clear();
  return text != nullptr ? text : "?";
}

// With its folder if the name alone says nothing, as with __init__.py.
const char* short_file_name(const char* path) {
  const std::string_view whole(path);
  std::size_t slash = whole.rfind('/');
  if (slash != std::string_view::npos && slash > 0 && whole.substr(slash).starts_with("/__"))
    slash = whole.rfind('/', slash - 1);
  return slash == std::string_view::npos ? path : path + slash + 1;
}

void write_python_frames(void* innermost, PythonLines& lines) {
  constexpr std::size_t kMostLineBytes = 256;
  const PythonFunctions& py = python();
  for (void* frame = innermost; frame != nullptr;) {
    char* const line = lines.text.data() + lines.bytes;
    const bool is_last = lines.bytes + 2 * kMostLineBytes > lines.text.size();
    void* const code = py.PyFrame_GetCode(frame);
    std::snprintf(line, kMostLineBytes, "%.100s at %.100s:%d", text_of_code(code, "co_name"),
                  short_file_name(text_of_code(code, "co_filename")),
                  py.PyFrame_GetLineNumber(frame));
    if (is_last) std::snprintf(line, kMostLineBytes, "(and more)");
    lines.bytes += std::strlen(line) + 1;
    py.Py_DecRef(code);
    void* const caller = is_last ? nullptr : py.PyFrame_GetBack(frame);
    if (frame != innermost) py.Py_DecRef(frame);
    frame = caller;
  }
}

// Python knows a thread by its pthread_t. The kernel's name for its CPU clock holds its id.
int id_of_thread(unsigned long identifier) {
  clockid_t clock = 0;
  return ::pthread_getcpuclockid(identifier, &clock) == 0 ? ~(clock >> 3) : 0;
}

// Under the interpreter's lock, so no thread that has frames can end.
void write_frames_of_thread(int thread, PythonLines& lines) {
  const PythonFunctions& py = python();
  void* const current_frames = py.PySys_GetObject("_current_frames");
  void* const frames = current_frames ? py.PyObject_CallObject(current_frames, nullptr) : nullptr;
  void *identifier = nullptr, *frame = nullptr, *chosen = nullptr;
  for (ssize_t place = 0; frames && py.PyDict_Next(frames, &place, &identifier, &frame) != 0;) {
    const int id = id_of_thread(py.PyLong_AsUnsignedLong(identifier));
    if (id == thread || (id == ::getpid() && chosen == nullptr)) chosen = frame;
  }
  write_python_frames(chosen, lines);
  py.Py_DecRef(frames);
  py.PyErr_Clear();
}

struct PythonErrand {
  StackAddress daemon;
  int thread = 0;
  PythonLines lines{};
};
std::atomic<bool> is_on_python_errand{false};

// An interpreter that shuts down ends this thread with pthread_exit, which nothing here may catch.
void* run_python_errand(void* argument) {
  const std::unique_ptr<PythonErrand> errand(static_cast<PythonErrand*>(argument));
  ::pthread_setname_np(::pthread_self(), "ringrun-python");
  if (python().Py_IsInitialized() != 0) {
    const int state = python().PyGILState_Ensure();
    const bool was_collecting = stop_garbage_collector();
    write_frames_of_thread(errand->thread, errand->lines);
    if (was_collecting) python().PyGC_Enable();
    python().PyGILState_Release(state);
  }
  is_on_python_errand = false;
  send_stack_note(errand->daemon, {}, errand->lines.view());
  return nullptr;
}

[[noreturn]] void write_frames_in_copy(void* thread_state, PythonLines& lines) {
  // A copy that loops is ended soon, and one that only waits for a busy CPU gets longer.
  constexpr itimerval kCpuLimit{.it_value = {.tv_usec = 300'000}};
  constexpr itimerval kTimeLimit{.it_value = {.tv_sec = 1}};
  ::prctl(PR_SET_DUMPABLE, 0);
  sigset_t alarms;
  ::sigemptyset(&alarms);
  for (const int number : {SIGPROF, SIGALRM}) {
    ::signal(number, SIG_DFL);
    ::sigaddset(&alarms, number);
  }
  ::sigprocmask(SIG_UNBLOCK, &alarms, nullptr);
  ::setitimer(ITIMER_PROF, &kCpuLimit, nullptr);
  ::setitimer(ITIMER_REAL, &kTimeLimit, nullptr);
  if (python().PyGILState_Check() == 0) python().PyThreadState_Swap(thread_state);
  stop_garbage_collector();
  write_python_frames(python().PyThreadState_GetFrame(thread_state), lines);
  ::_exit(0);
}

}  // namespace

bool has_python() { return python().is_complete; }

void send_python_frames(const StackAddress& daemon, int thread) {
  if (!has_python() || is_on_python_errand.exchange(true)) return;
  auto* const errand = new PythonErrand{daemon, thread};
  pthread_t runner{};
  if (::pthread_create(&runner, nullptr, run_python_errand, errand) == 0) {
    ::pthread_detach(runner);
  } else {
    delete errand;
    is_on_python_errand = false;
  }
}

// A damaged interpreter may hang or crash again, and the core dump must show it as it was. So a
// copy of the process asks it. That runs no fork handlers and sends no SIGCHLD.
std::string_view python_frames_of_crash() noexcept {
  if (!has_python() || python().Py_IsInitialized() == 0) return {};
  void* const thread_state = python().PyGILState_GetThisThreadState();
  if (thread_state == nullptr) return {};
  void* const shared = ::mmap(nullptr, sizeof(PythonLines), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return {};
  PythonLines& lines = *new (shared) PythonLines;
  const long copy = ::syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
  if (copy == 0) write_frames_in_copy(thread_state, lines);
  if (copy > 0) ::waitpid(static_cast<pid_t>(copy), nullptr, __WALL);
  return lines.view();
}

}  // namespace ringrun::detail::control
