// printing_rank stdio|iostream|bulk: a program that knows nothing of ringrun. The first two print a
// line and are killed. The last writes 16 MiB in blocks, and says how many system calls that took.
#include <csignal>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <string>

namespace {

void print_bulk() {
  std::string block;
  while (block.size() < 65536) block += "1234567\n";
  for (int count = 0; count < 256; ++count) std::fwrite(block.data(), 1, block.size(), stdout);
  std::fflush(stdout);
  std::ifstream counters("/proc/self/io");
  std::string name;
  for (long value = 0; counters >> name >> value;) {
    if (name == "syscw:") std::cerr << value << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "bulk") {
    print_bulk();
    return 0;
  }
  if (mode == "stdio") std::printf("last words %d\n", argc);
  if (mode == "iostream") std::cout << "last words " << argc << '\n';
  std::raise(SIGKILL);
}
