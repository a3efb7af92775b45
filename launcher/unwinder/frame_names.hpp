// What a place in the code is called.
#pragma once

#include <string>
#include <vector>

#include "launcher/unwinder/process_image.hpp"

namespace ringrun::detail {

// "heat::Grid::smooth", without parameters. Empty if no symbol covers the place.
std::string function_at(const CodePlace& place);

// "smooth in libheat.so", or "libheat.so+0x1a2b".
std::string name_by_symbol(const CodePlace& place);

// "smooth at heat.c:41", after the functions that were inlined there. Empty without debug
// information.
std::vector<std::string> name_by_source(const CodePlace& place);

}  // namespace ringrun::detail
