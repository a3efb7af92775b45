// The reduction operators of this process: the built-in ones, and those that programs create.
#pragma once

#include <ringrun/ringrun.h>

#include "collectives/reduction/reducer.hpp"

namespace ringrun::detail {

// All throw Fault::invalid_argument. Any thread may call them.
const Reducer& find_reducer(ringrun_type type, ringrun_op op);
ringrun_op create_operator(const char* name, CombineFunction combine, void* context,
                           std::size_t element_bytes, bool commutative);
void free_operator(ringrun_op op);

// A copy that is never freed, as journals need. Equal names share one.
const char* interned_name(const char* name);

}  // namespace ringrun::detail
