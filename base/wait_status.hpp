// How a process ended, from the status that waitpid() gives.
#pragma once

#include <string>

namespace ringrun::detail {

std::string signal_name(int number);         // "SIGSEGV"
std::string describe_exit(int wait_status);  // "exited with status 3", "was killed by SIGSEGV"
int shell_status(int wait_status);           // as a shell's $? gives it

}  // namespace ringrun::detail
