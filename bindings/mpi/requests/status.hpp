// What an MPI_Status holds.
#pragma once

#include <mpi.h>
#include <ringrun/ringrun.h>

#include <cstring>

namespace ringrun::detail::mpi {

inline constexpr ringrun_envelope kEmptyEnvelope{MPI_ANY_SOURCE, MPI_ANY_TAG, 0, 0};
inline constexpr ringrun_envelope kCancelledEnvelope{MPI_ANY_SOURCE, MPI_ANY_TAG, 0, 1};
inline constexpr ringrun_envelope kNullRankEnvelope{MPI_PROC_NULL, MPI_ANY_TAG, 0, 0};

// What we keep in the private part.
struct [[gnu::packed]] StatusDetails {
  MPI_Count bytes;
  int cancelled;
};
static_assert(sizeof(StatusDetails) <= sizeof(MPI_Status::MPI_internal));

// Leaves MPI_ERROR alone, as the standard demands.
inline void store_status(MPI_Status* status, const ringrun_envelope& envelope) {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = envelope.source;
  status->MPI_TAG = envelope.tag;
  const StatusDetails details{static_cast<MPI_Count>(envelope.bytes), envelope.cancelled};
  std::memcpy(status->MPI_internal, &details, sizeof details);
}

}  // namespace ringrun::detail::mpi
