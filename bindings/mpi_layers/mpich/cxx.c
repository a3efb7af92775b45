// What MPICH's C++ library, libmpicxx, needs beyond MPI. It creates an object with a C++ function
// in place of a C one, and then at once names the proxy that knows how to call it.
#include "bindings/mpi_layers/callbacks.h"

static void set_proxies(int handle, AnyFunction* first, AnyFunction* second) {
  (void)handle;
  if (newest_callbacks == NULL) return;
  newest_callbacks->proxies[0] = first;
  newest_callbacks->proxies[1] = second;
  newest_callbacks = NULL;
}

static void set_proxy(int handle, AnyFunction* proxy) { set_proxies(handle, proxy, NULL); }

EXPORT(MPII_Errhandler_set_cxx, set_proxy);
EXPORT(MPII_Keyval_set_proxy, set_proxies);
EXPORT(MPII_Op_set_cxx, set_proxy);
