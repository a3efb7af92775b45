#pragma once

#include <microhttpd.h>

#include "objectstore/server/exchange.hpp"

namespace ringrun::detail::store {

// Hands a response to libmicrohttpd. False means that the connection must be closed.
bool queue_response(MHD_Connection* connection, Response response);

}  // namespace ringrun::detail::store
