// ringrun-unwinder: turns samples of threads into the frames that a user wants to see.
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "launcher/unwinder/frame_names.hpp"

namespace ringrun::detail {
namespace {

// Reads each file's symbols and debug information once, through the first process that has it.
class CodeIndex {
 public:
  struct Entry {
    CodePlace place;
    std::string function;
    std::optional<std::vector<std::string>> source_names{};
  };

  // The entries stay as long as the index.
  std::vector<Entry*> unwind(const SampleHeader& sample, std::string_view stack_top) {
    ProcessImage& image = images_.emplace_back(sample.thread);
    const std::size_t known_files = files_.size();
    std::vector<Entry*> frames;
    for (CodePlace place : image.unwind(sample, stack_top)) {
      if (place.file != nullptr) {
        const MappedFile* first =
            files_.try_emplace(place.file->identity, place.file).first->second;
        place = {first, place.address - place.file->start + first->start};
      }
      const auto [entry, is_new] = entries_.try_emplace({place.file, place.address}, Entry{place});
      if (is_new) entry->second.function = function_at(place);
      frames.push_back(&entry->second);
    }
    if (files_.size() == known_files) images_.pop_back();
    return frames;
  }

 private:
  std::deque<ProcessImage> images_;
  std::map<std::string, const MappedFile*> files_;  // by identity
  std::map<std::pair<const MappedFile*, std::uint64_t>, Entry> entries_;
};

using Frames = std::vector<CodeIndex::Entry*>;

bool is_in_system(const CodeIndex::Entry* frame) {
  return frame->place.file != nullptr && frame->place.file->is_system_library();
}
bool is_in_ringrun(const CodeIndex::Entry* frame) {
  return frame->place.file != nullptr && frame->place.file->is_ringrun_library();
}

// Drops the interpreter, which Python's own frames replace, or the code that started the thread.
StackEnd cut_outer_frames(Frames& frames) {
  const auto interpreter = std::ranges::find_if(
      frames, [](const auto* frame) { return frame->function.starts_with("_PyEval_EvalFrame"); });
  if (interpreter != frames.end()) {
    const MappedFile* const python = (*interpreter)->place.file;
    frames.erase(interpreter, frames.end());
    std::erase_if(frames, [python](const auto* frame) {
      const MappedFile* const file = frame->place.file;
      return file == python ||
             (file && (file->name().starts_with("_ctypes") || file->name().starts_with("libffi")));
    });
    return StackEnd::python;
  }
  const auto start = std::ranges::find_if(frames, [](const auto* frame) {
    return frame->function == "main" || frame->function.starts_with("__libc_start");
  });
  if (start != frames.end()) frames.erase(start + 1, frames.end());
  const bool has_own_frames = !std::ranges::all_of(frames, is_in_system);
  const bool has_bottom = start != frames.end() || (has_own_frames && is_in_system(frames.back()));
  while (has_own_frames && is_in_system(frames.back())) frames.pop_back();
  return has_bottom ? StackEnd::bottom : StackEnd::unknown;
}

// Of a rank that waits in the library, only the function that the program called matters. Nor do
// the C library's inner functions, which have no names.
void cut_inner_frames(Frames& frames, bool has_crashed) {
  const auto first_own = std::ranges::find_if_not(frames, is_in_system);
  if (!has_crashed && first_own != frames.end() && is_in_ringrun(*first_own)) {
    const auto program = std::find_if(first_own, frames.end(), [](const auto* frame) {
      return !is_in_ringrun(frame) && !is_in_system(frame);
    });
    frames.erase(frames.begin(), program - 1);
  }
  const auto is_nameless = [](const auto* frame) {
    return is_in_system(frame) && frame->function.empty();
  };
  const bool keeps_first =
      frames.size() == 1 || (has_crashed && frames.size() > 1 && !is_in_system(frames[1]));
  frames.erase(std::remove_if(frames.begin() + (keeps_first ? 1 : 0), frames.end(), is_nameless),
               frames.end());
}

struct Unwound {
  SampleHeader sample;
  Frames frames;
  StackEnd end = StackEnd::unknown;

  void print(bool reads_source) const {
    UnwoundStack stack{static_cast<int>(sample.rank), end};
    for (CodeIndex::Entry* frame : frames) {
      const bool matters =
          !is_in_system(frame) && (sample.has_crashed != 0 || !is_in_ringrun(frame));
      if (reads_source && matters && !frame->source_names)
        frame->source_names = name_by_source(frame->place);
      if (frame->source_names && !frame->source_names->empty()) {
        stack.frames.insert(stack.frames.end(), frame->source_names->begin(),
                            frame->source_names->end());
      } else {
        stack.frames.push_back(name_by_symbol(frame->place));
      }
    }
    const std::string text = write_unwound_stack(stack);
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }
};

void unwind_samples() {
  CodeIndex index;
  std::vector<Unwound> stacks;
  for (SampleHeader sample; std::fread(&sample, sizeof sample, 1, stdin) == 1;) {
    std::string stack_top(sample.stack_bytes, '\0');
    stack_top.resize(std::fread(stack_top.data(), 1, stack_top.size(), stdin));
    Unwound& stack = stacks.emplace_back(Unwound{sample, index.unwind(sample, stack_top)});
    stack.end = cut_outer_frames(stack.frames);
    cut_inner_frames(stack.frames, sample.has_crashed != 0);
    stack.print(false);
  }
  for (const Unwound& stack : stacks) stack.print(true);
}

}  // namespace
}  // namespace ringrun::detail

int main() {
  constexpr rlimit kNoCoreDump{0, 0};  // a damaged file may crash libdw
  ::setrlimit(RLIMIT_CORE, &kNoCoreDump);
  ringrun::detail::unwind_samples();
}
