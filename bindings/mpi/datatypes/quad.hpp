// IEEE 754's 128-bit format, which is Fortran's REAL*16 and external32's long double.
#pragma once

#include <cfloat>

namespace ringrun::detail::mpi {

#if LDBL_MANT_DIG == 113
using Quad = long double;
#else
using Quad = __float128;
#endif

}  // namespace ringrun::detail::mpi
