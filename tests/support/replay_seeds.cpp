// Stands in for libFuzzer's main: gives a fuzz target each file of a folder, once.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int count, char** words) {
  if (count != 2) {
    std::cerr << "usage: " << words[0] << " SEED_FOLDER\n";
    return 2;
  }
  int seeds = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(words[1])) {
    if (!entry.is_regular_file()) continue;
    std::cerr << "replaying " << entry.path() << '\n';
    // Of the exact size, so that AddressSanitizer sees a read past the end.
    std::vector<char> bytes(entry.file_size());
    std::ifstream file(entry.path(), std::ios::binary);
    if (!file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()))) {
      std::cerr << "cannot read it\n";
      return 1;
    }
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    ++seeds;
  }
  if (seeds > 0) return 0;
  std::cerr << words[1] << " holds no seeds\n";
  return 1;
}
