#include "launcher/unwinder/process_image.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/descriptor.hpp"

namespace ringrun::detail {
namespace {

constexpr std::string_view kVdso = "[vdso]";

// Through the process's own root, which may be a container's.
Descriptor open_as_seen_by(const MappedFile& file, const std::string& path) {
  const std::string whole = file.process_folder + path;
  struct stat facts {};
  if (::stat(whole.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return {};
  return Descriptor(::open(whole.c_str(), O_RDONLY | O_CLOEXEC));
}

int find_elf(Dwfl_Module*, void** data, const char*, Dwarf_Addr, char**, Elf** elf) {
  const auto& file = *static_cast<const MappedFile*>(*data);
  if (file.path == kVdso) {  // all processes have the same
    *elf =
        ::elf_memory(reinterpret_cast<char*>(::getauxval(AT_SYSINFO_EHDR)), file.end - file.start);
    return -1;
  }
  // The program stays within reach even if it has been built anew since it started.
  std::string program(file.path.size() + 1, '\0');
  const ssize_t bytes =
      ::readlink((file.process_folder + "/exe").c_str(), program.data(), program.size());
  program.resize(std::max<ssize_t>(bytes, 0));
  return open_as_seen_by(file, program == file.path ? "/exe" : "/root" + file.path).release();
}

bool has_build_id_of(const Descriptor& candidate, Dwfl_Module* module) {
  const unsigned char* wanted = nullptr;
  const void* found = nullptr;
  GElf_Addr address = 0;
  const int bytes = ::dwfl_module_build_id(module, &wanted, &address);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(
      ::elf_begin(candidate.get(), ELF_C_READ_MMAP, nullptr), ::elf_end);
  return elf && bytes > 0 && ::dwelf_elf_gnu_build_id(elf.get(), &found) == bytes &&
         std::memcmp(found, wanted, bytes) == 0;
}

// Only local files: libdw's own search would ask a debuginfod server. The C library's take a tenth
// of a second to read, and tell nothing about the program.
int find_debug_file(Dwfl_Module* module, void** data, const char*, Dwarf_Addr, const char*,
                    const char* link, GElf_Word, char**) {
  const auto& file = *static_cast<const MappedFile*>(*data);
  const unsigned char* id = nullptr;
  GElf_Addr address = 0;
  const int id_bytes = ::dwfl_module_build_id(module, &id, &address);
  if (id_bytes <= 0 || file.is_system_library()) return -1;
  std::vector<std::string> paths{
      fmt::format("/usr/lib/debug/.build-id/{}.debug",
                  to_hex(std::as_bytes(std::span(id, id_bytes))).insert(2, "/"))};
  if (link != nullptr) {
    const std::string folder = file.path.substr(0, file.path.rfind('/') + 1);
    paths.insert(paths.end(), {folder + link, fmt::format("{}.debug/{}", folder, link)});
  }
  for (const std::string& path : paths) {
    Descriptor candidate = open_as_seen_by(file, "/root" + path);
    if (candidate && has_build_id_of(candidate, module)) return candidate.release();
  }
  return -1;
}

constexpr Dwfl_Callbacks kFileCallbacks{.find_elf = find_elf, .find_debuginfo = find_debug_file};

struct Unwinding {
  SampleHeader sample;
  std::string_view stack_top;
  std::vector<Dwarf_Addr> addresses{};

  // Beyond the copy, a thread that runs on changes little.
  bool read(Dwarf_Addr address, Dwarf_Word& word) const {
    const Dwarf_Addr offset = address - sample.registers.general[control::Registers::kStackPointer];
    if (offset < stack_top.size() && stack_top.size() - offset >= sizeof word) {
      std::memcpy(&word, stack_top.data() + offset, sizeof word);
      return true;
    }
    return ::pread(static_cast<int>(sample.memory_descriptor), &word, sizeof word,
                   static_cast<off_t>(address)) == sizeof word;
  }
};

constexpr Dwfl_Thread_Callbacks kThreadCallbacks{
    .next_thread =
        [](Dwfl*, void* unwinding, void** thread) {
          return std::exchange(*thread, unwinding) == nullptr ? pid_t{1} : pid_t{0};
        },
    .memory_read =
        [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* unwinding) {
          return static_cast<Unwinding*>(unwinding)->read(address, *word);
        },
    .set_initial_registers =
        [](Dwfl_Thread* thread, void* unwinding) {
          const SampleHeader& sample = static_cast<Unwinding*>(unwinding)->sample;
          const bool has_all = sample.has_all_registers != 0;
          const int first = has_all ? 0 : control::Registers::kStackPointer;
          ::dwfl_thread_state_register_pc(thread, sample.registers.program_counter);
          return ::dwfl_thread_state_registers(thread, first,
                                               has_all ? control::Registers::kCount : 1,
                                               &sample.registers.general[first]);
        }};

int take_frame(Dwfl_Frame* frame, void* unwinding) {
  constexpr std::size_t kMostFrames = 256;
  std::vector<Dwarf_Addr>& addresses = static_cast<Unwinding*>(unwinding)->addresses;
  Dwarf_Addr address = 0;
  bool is_exact = false;  // or it is a return address, just past the call
  if (!::dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
  addresses.push_back(is_exact ? address : address - 1);
  return addresses.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// After a call through a bad pointer there is no frame yet, and the caller is one step back.
void return_to_caller(Unwinding& unwinding) {
  control::Registers& registers = unwinding.sample.registers;
  unwinding.addresses.push_back(registers.program_counter);
#if defined(__aarch64__)
  constexpr int kLinkRegister = 30;
  registers.program_counter = registers.general[kLinkRegister] - 1;
#else
  Dwarf_Word caller = 0;
  unwinding.read(registers.general[control::Registers::kStackPointer], caller);
  registers.program_counter = caller - 1;
  registers.general[control::Registers::kStackPointer] += sizeof caller;
  unwinding.stack_top.remove_prefix(std::min(sizeof caller, unwinding.stack_top.size()));
#endif
}

}  // namespace

bool MappedFile::is_system_library() const {
  constexpr std::array<std::string_view, 9> kStarts{kVdso,        "libc.so",  "libc-2.",
                                                    "libpthread", "ld-linux", "ld-2.",
                                                    "libstdc++",  "libgcc_s", "libffi"};
  return std::ranges::any_of(kStarts,
                             [&](std::string_view text) { return name().starts_with(text); });
}

bool MappedFile::is_ringrun_library() const {
  return name().starts_with("libringrun") || name().starts_with("libmpi_abi") ||
         (name().starts_with("libmpi") && path.find("/lib/ringrun/") != std::string::npos);
}

ProcessImage::ProcessImage(std::int64_t thread)
    : session_(::dwfl_begin(&kFileCallbacks), ::dwfl_end) {
  const std::string folder = fmt::format("/proc/{}", thread);
  const std::string maps = read_proc_file(folder + "/maps");
  for (const std::string_view line : split(maps, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    const std::size_t path_at = line.ends_with(kVdso) ? line.size() - kVdso.size() : line.find('/');
    if (words.size() < 6 || path_at == std::string_view::npos) continue;
    const auto address_at = [&](std::size_t at) {
      return leading_number(fmt::format("0x{}", words[0].substr(at))).value_or(0);
    };
    const std::string identity = fmt::format("{} {}", words[3], words[4]);
    const bool is_start = words[2].find_first_not_of('0') == std::string_view::npos;
    // Some linkers map a file's first page twice.
    if (files_.empty() || files_.back().identity != identity ||
        (is_start && files_.back().end != address_at(0)))
      files_.push_back({std::string(line.substr(path_at)), identity, folder, address_at(0)});
    files_.back().end = address_at(words[0].find('-') + 1);
    files_.back().has_code |= words[1].find('x') != std::string_view::npos;
  }
  std::erase_if(files_, [](const MappedFile& file) { return !file.has_code; });
  for (MappedFile& file : files_) {
    file.module = ::dwfl_report_module(session_.get(), file.path.c_str(), file.start, file.end);
    void** data = nullptr;
    if (::dwfl_module_info(file.module, &data, nullptr, nullptr, nullptr, nullptr, nullptr,
                           nullptr))
      *data = &file;
  }
  ::dwfl_report_end(session_.get(), nullptr, nullptr);
}

const MappedFile* ProcessImage::file_at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(files_, address, {}, &MappedFile::end);
  return found != files_.end() && found->start <= address ? &*found : nullptr;
}

std::vector<CodePlace> ProcessImage::unwind(SampleHeader sample, std::string_view stack_top) {
  Unwinding unwinding{sample, stack_top};
  if (sample.has_crashed != 0 && file_at(sample.registers.program_counter) == nullptr) {
    Unwinding of_caller = unwinding;
    return_to_caller(of_caller);
    if (file_at(of_caller.sample.registers.program_counter) != nullptr) unwinding = of_caller;
  }
  if (::dwfl_attach_state(session_.get(), nullptr, 1, &kThreadCallbacks, &unwinding))
    ::dwfl_getthread_frames(session_.get(), 1, take_frame, &unwinding);
  std::vector<CodePlace> places;
  places.reserve(unwinding.addresses.size());
  for (const Dwarf_Addr address : unwinding.addresses)
    places.push_back({file_at(address), address});
  return places;
}

}  // namespace ringrun::detail
