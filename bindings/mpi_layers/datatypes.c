// The constants within a datatype's description.
#include "bindings/mpi_layers/layer.h"

// The integers of a subarray end with its order. Those of a distributed array end with its
// distributions, their arguments, the process grid and the order, in the large-count form too.
static void convert_integers(TheirDatatype type, int* integers) {
  MPI_Count integer_count = 0;
  MPI_Count unused = 0;
  int combiner = MPI_UNDEFINED;
  ringrun_MPI_Type_get_envelope_c(our_Datatype(type), &integer_count, &unused, &unused, &unused,
                                  &combiner);
  if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY) return;
  int* order = &integers[integer_count - 1];
  *order = their_order(*order);
  if (combiner == MPI_COMBINER_SUBARRAY) return;
  const int dimensions = integers[2];
  int* arguments = order - 2 * dimensions;
  int* distributions = arguments - dimensions;
  for (int at = 0; at < dimensions; ++at) {
    distributions[at] = their_distribution(distributions[at]);
    arguments[at] = their_darg(arguments[at]);
  }
}

int by_hand_Type_get_contents(TheirDatatype type, int max_integers, int max_addresses,
                              int max_types, int* integers, MPI_Aint* addresses,
                              TheirDatatype* types) {
  const int code = converted_Type_get_contents(type, max_integers, max_addresses, max_types,
                                               integers, addresses, types);
  if (code == MPI_SUCCESS) convert_integers(type, integers);
  return code;
}

int by_hand_Type_get_contents_c(TheirDatatype type, MPI_Count max_integers, MPI_Count max_addresses,
                                MPI_Count max_counts, MPI_Count max_types, int* integers,
                                MPI_Aint* addresses, MPI_Count* counts, TheirDatatype* types) {
  const int code = converted_Type_get_contents_c(type, max_integers, max_addresses, max_counts,
                                                 max_types, integers, addresses, counts, types);
  if (code == MPI_SUCCESS) convert_integers(type, integers);
  return code;
}
