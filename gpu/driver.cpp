// A program may load the driver at any time, and asking the loader takes a lock. But the loader
// appends each library to a list, so nothing new is loaded while the last entry has no successor.
// An entry of the program's could be freed by dlclose, and holding it open would keep the program
// from reloading it. So the entry that is watched is that of an empty library of ours, the marker,
// which moves to the end again after each look. Without it, each call asks the loader.
#include "gpu/driver.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <cstring>
#include <mutex>
#include <utility>

#include "base/error.hpp"

namespace ringrun::detail::gpu {
namespace {

constexpr const char* kDriverName = "libcuda.so.1";

link_map some_entry;
link_map* const kAlwaysLook = &some_entry;

cu::Driver driver_table;
std::atomic<bool> has_driver_table{false};   // released once the table is filled
std::atomic<unsigned long long> loads_seen;  // by the latest look that found no driver
std::mutex look_mutex;
void* marker = nullptr;

unsigned long long loads_so_far() {
  unsigned long long loads = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* result) {
        *static_cast<unsigned long long*>(result) = info->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

template <typename... Parameters>
void look_up(cu::Result (*&entry)(Parameters...), void* library, const char* symbol) {
  entry = reinterpret_cast<cu::Result (*)(Parameters...)>(::dlsym(library, symbol));
  if (entry == nullptr) entry = [](Parameters...) { return cu::kNotSupported; };
}

// The library stays open for good.
void adopt(void* library) {
  const std::lock_guard lock(look_mutex);
  loader_watch = &kAlwaysLook;
  if (has_driver_table) return;
#define RINGRUN_CUDA_BIND(name, symbol, parameters) look_up(driver_table.name, library, #symbol);
  RINGRUN_CUDA_FUNCTIONS(RINGRUN_CUDA_BIND)
#undef RINGRUN_CUDA_BIND
  has_driver_table.store(true, std::memory_order_release);
}

void* find_driver() {
  // For a library that is not loaded, dlopen would search folders, which may be on a network.
  const auto is_driver = [](dl_phdr_info* info, std::size_t, void*) {
    return int(std::strstr(info->dlpi_name, "libcuda.so") != nullptr);
  };
  if (::dl_iterate_phdr(is_driver, nullptr) == 0) return nullptr;
  return ::dlopen(kDriverName, RTLD_LAZY | RTLD_NOLOAD);
}

// A thread that read `loader_watch` just before may still read the old marker's entry. Whatever it
// finds there is right: its buffer is older than this look, which has found no driver.
void* find_driver_or_move_marker() {
  const std::unique_lock lock(look_mutex, std::try_to_lock);
  if (!lock || has_driver_table) return find_driver();
  loader_watch = &kAlwaysLook;
  if (void* library = find_driver()) return library;
  if (marker != nullptr) ::dlclose(marker);
  marker = ::dlopen(RINGRUN_MARKER_NAME, RTLD_LAZY);

  const unsigned long long loads = loads_so_far();
  if (void* library = find_driver()) return library;  // it may have come before the marker
  loads_seen = loads;
  link_map* entry = nullptr;
  if (marker != nullptr && ::dlinfo(marker, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) == 0)
    loader_watch = &entry->l_next;
  return nullptr;
}

}  // namespace

constinit std::atomic<link_map* const*> loader_watch{&kAlwaysLook};

const cu::Driver* driver_if_loaded() noexcept {
  if (has_driver_table.load(std::memory_order_acquire)) return &driver_table;
  if (loads_so_far() == loads_seen) return nullptr;
  void* library = find_driver_or_move_marker();
  if (library != nullptr) adopt(library);
  ::dlerror();  // or the program would take our failures for its own
  return library != nullptr ? &driver_table : nullptr;
}

const cu::Driver& driver() noexcept { return driver_table; }

bool is_driver_loaded() noexcept {
  if (has_driver_table.load(std::memory_order_acquire)) return true;
  void* library = find_driver();
  if (library != nullptr) adopt(library);
  ::dlerror();
  return library != nullptr;
}

bool can_load_driver() noexcept {
  void* library = ::dlopen(kDriverName, RTLD_LAZY);
  if (library != nullptr) adopt(library);
  ::dlerror();
  return library != nullptr;
}

int start_driver() {
  void* library = ::dlopen(kDriverName, RTLD_LAZY);
  if (library == nullptr) {
    throw Error(Fault::unsupported, fmt::format("there is no CUDA driver: {}", ::dlerror()),
                "run on a host with an NVIDIA GPU and its driver");
  }
  adopt(library);
  int gpus = 0;
  cu::Result result = driver().init(0);
  if (result == cu::kSuccess) result = driver().device_count(&gpus);
  if (result == cu::kSuccess && gpus > 0) return gpus;
  throw Error(
      Fault::unsupported,
      "the CUDA driver has no GPU: " + describe(result == cu::kSuccess ? cu::kNoDevice : result),
      "check nvidia-smi and CUDA_VISIBLE_DEVICES");
}

std::string describe(cu::Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  driver().error_name(result, &name);
  driver().error_text(result, &text);
  if (name == nullptr || text == nullptr) return fmt::format("CUDA error {}", result);
  return fmt::format("{} ({})", name, text);
}

}  // namespace ringrun::detail::gpu
