/* MPI's functions for the environment and for objects. Include <mpi.h>, not this file. */
#ifndef RINGRUN_MPI_FUNCTIONS_H
#define RINGRUN_MPI_FUNCTIONS_H

/* ---- Environment ---- */

RINGRUN_MPI_DECLARE(int, Init, (int* argc, char*** argv));
RINGRUN_MPI_DECLARE(int, Init_thread, (int* argc, char*** argv, int level, int* provided));
RINGRUN_MPI_DECLARE(int, Finalize, (void));
RINGRUN_MPI_DECLARE(int, Abort, (MPI_Comm comm, int errorcode));
RINGRUN_MPI_DECLARE(int, Initialized, (int* flag));
RINGRUN_MPI_DECLARE(int, Finalized, (int* flag));
RINGRUN_MPI_DECLARE(int, Query_thread, (int* provided));
RINGRUN_MPI_DECLARE(int, Is_thread_main, (int* flag));
RINGRUN_MPI_DECLARE(int, Get_version, (int* version, int* subversion));
RINGRUN_MPI_DECLARE(int, Abi_get_version, (int* abi_major, int* abi_minor));
RINGRUN_MPI_DECLARE(int, Get_library_version, (char* version, int* resultlen));
RINGRUN_MPI_DECLARE(int, Get_processor_name, (char* name, int* resultlen));
RINGRUN_MPI_DECLARE(double, Wtime, (void));
RINGRUN_MPI_DECLARE(double, Wtick, (void));
RINGRUN_MPI_DECLARE(int, Pcontrol, (int level, ...));
RINGRUN_MPI_DECLARE(int, Alloc_mem, (MPI_Aint size, MPI_Info info, void* baseptr));
RINGRUN_MPI_DECLARE(int, Free_mem, (void* base));

/* ---- Errors ---- */

RINGRUN_MPI_DECLARE(int, Error_class, (int errorcode, int* errorclass));
RINGRUN_MPI_DECLARE(int, Error_string, (int errorcode, char* string, int* resultlen));
RINGRUN_MPI_DECLARE(int, Comm_create_errhandler,
                    (MPI_Comm_errhandler_function * function, MPI_Errhandler* errhandler));
RINGRUN_MPI_DECLARE(int, Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler errhandler));
RINGRUN_MPI_DECLARE(int, Comm_get_errhandler, (MPI_Comm comm, MPI_Errhandler* errhandler));
RINGRUN_MPI_DECLARE(int, Comm_call_errhandler, (MPI_Comm comm, int errorcode));
RINGRUN_MPI_DECLARE(int, Errhandler_free, (MPI_Errhandler * errhandler));

/* ---- Communicators ---- */

RINGRUN_MPI_DECLARE(int, Comm_rank, (MPI_Comm comm, int* rank));
RINGRUN_MPI_DECLARE(int, Comm_size, (MPI_Comm comm, int* size));
RINGRUN_MPI_DECLARE(int, Comm_test_inter, (MPI_Comm comm, int* flag));
RINGRUN_MPI_DECLARE(int, Comm_group, (MPI_Comm comm, MPI_Group* group));
RINGRUN_MPI_DECLARE(int, Comm_compare, (MPI_Comm comm1, MPI_Comm comm2, int* result));
RINGRUN_MPI_DECLARE(int, Comm_dup, (MPI_Comm comm, MPI_Comm* newcomm));
RINGRUN_MPI_DECLARE(int, Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm));
RINGRUN_MPI_DECLARE(int, Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm* newcomm));
RINGRUN_MPI_DECLARE(int, Comm_split_type,
                    (MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm* newcomm));
RINGRUN_MPI_DECLARE(int, Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm));
RINGRUN_MPI_DECLARE(int, Comm_create_group,
                    (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm));
RINGRUN_MPI_DECLARE(int, Comm_free, (MPI_Comm * comm));
RINGRUN_MPI_DECLARE(int, Comm_set_name, (MPI_Comm comm, const char* name));
RINGRUN_MPI_DECLARE(int, Comm_get_name, (MPI_Comm comm, char* name, int* resultlen));
RINGRUN_MPI_DECLARE(int, Comm_create_keyval,
                    (MPI_Comm_copy_attr_function * copy_fn,
                     MPI_Comm_delete_attr_function* delete_fn, int* keyval, void* extra_state));
RINGRUN_MPI_DECLARE(int, Comm_free_keyval, (int* keyval));
RINGRUN_MPI_DECLARE(int, Comm_set_attr, (MPI_Comm comm, int keyval, void* attribute_val));
RINGRUN_MPI_DECLARE(int, Comm_get_attr,
                    (MPI_Comm comm, int keyval, void* attribute_val, int* flag));
RINGRUN_MPI_DECLARE(int, Comm_delete_attr, (MPI_Comm comm, int keyval));

/* ---- Groups ---- */

RINGRUN_MPI_DECLARE(int, Group_size, (MPI_Group group, int* size));
RINGRUN_MPI_DECLARE(int, Group_rank, (MPI_Group group, int* rank));
RINGRUN_MPI_DECLARE(int, Group_compare, (MPI_Group group1, MPI_Group group2, int* result));
RINGRUN_MPI_DECLARE(int, Group_translate_ranks,
                    (MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[]));
RINGRUN_MPI_DECLARE(int, Group_incl,
                    (MPI_Group group, int n, const int ranks[], MPI_Group* newgroup));
RINGRUN_MPI_DECLARE(int, Group_excl,
                    (MPI_Group group, int n, const int ranks[], MPI_Group* newgroup));
RINGRUN_MPI_DECLARE(int, Group_range_incl,
                    (MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup));
RINGRUN_MPI_DECLARE(int, Group_range_excl,
                    (MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup));
RINGRUN_MPI_DECLARE(int, Group_union, (MPI_Group group1, MPI_Group group2, MPI_Group* newgroup));
RINGRUN_MPI_DECLARE(int, Group_intersection,
                    (MPI_Group group1, MPI_Group group2, MPI_Group* newgroup));
RINGRUN_MPI_DECLARE(int, Group_difference,
                    (MPI_Group group1, MPI_Group group2, MPI_Group* newgroup));
RINGRUN_MPI_DECLARE(int, Group_free, (MPI_Group * group));

/* ---- Cartesian topologies ---- */

RINGRUN_MPI_DECLARE(int, Dims_create, (int nnodes, int ndims, int dims[]));
RINGRUN_MPI_DECLARE(int, Cart_create,
                    (MPI_Comm comm, int ndims, const int dims[], const int periods[], int reorder,
                     MPI_Comm* newcomm));
RINGRUN_MPI_DECLARE(int, Cart_sub, (MPI_Comm comm, const int remain_dims[], MPI_Comm* newcomm));
RINGRUN_MPI_DECLARE(int, Topo_test, (MPI_Comm comm, int* status));
RINGRUN_MPI_DECLARE(int, Cartdim_get, (MPI_Comm comm, int* ndims));
RINGRUN_MPI_DECLARE(int, Cart_get,
                    (MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[]));
RINGRUN_MPI_DECLARE(int, Cart_coords, (MPI_Comm comm, int rank, int maxdims, int coords[]));
RINGRUN_MPI_DECLARE(int, Cart_rank, (MPI_Comm comm, const int coords[], int* rank));
RINGRUN_MPI_DECLARE(int, Cart_shift,
                    (MPI_Comm comm, int direction, int disp, int* rank_source, int* rank_dest));

/* ---- Info objects ---- */

RINGRUN_MPI_DECLARE(int, Info_create, (MPI_Info * info));
RINGRUN_MPI_DECLARE(int, Info_dup, (MPI_Info info, MPI_Info* newinfo));
RINGRUN_MPI_DECLARE(int, Info_free, (MPI_Info * info));
RINGRUN_MPI_DECLARE(int, Info_set, (MPI_Info info, const char* key, const char* value));
RINGRUN_MPI_DECLARE(int, Info_delete, (MPI_Info info, const char* key));
RINGRUN_MPI_DECLARE(int, Info_get,
                    (MPI_Info info, const char* key, int valuelen, char* value, int* flag));
RINGRUN_MPI_DECLARE(int, Info_get_string,
                    (MPI_Info info, const char* key, int* buflen, char* value, int* flag));
RINGRUN_MPI_DECLARE(int, Info_get_nkeys, (MPI_Info info, int* nkeys));
RINGRUN_MPI_DECLARE(int, Info_get_nthkey, (MPI_Info info, int n, char* key));

/* ---- Datatypes ---- */

RINGRUN_MPI_DECLARE(int, Type_contiguous, (int count, MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_contiguous_c,
                    (MPI_Count count, MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_vector,
                    (int count, int blocklength, int stride, MPI_Datatype oldtype,
                     MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_vector_c,
                    (MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                     MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_hvector,
                    (int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
                     MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_hvector_c,
                    (MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                     MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_indexed,
                    (int count, const int blocklengths[], const int displs[], MPI_Datatype oldtype,
                     MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_indexed_c,
                    (MPI_Count count, const MPI_Count blocklengths[], const MPI_Count displs[],
                     MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_hindexed,
                    (int count, const int blocklengths[], const MPI_Aint displs[],
                     MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_hindexed_c,
                    (MPI_Count count, const MPI_Count blocklengths[], const MPI_Count displs[],
                     MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_indexed_block,
                    (int count, int blocklength, const int displs[], MPI_Datatype oldtype,
                     MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_indexed_block_c,
                    (MPI_Count count, MPI_Count blocklength, const MPI_Count displs[],
                     MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_hindexed_block,
                    (int count, int blocklength, const MPI_Aint displs[], MPI_Datatype oldtype,
                     MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_hindexed_block_c,
                    (MPI_Count count, MPI_Count blocklength, const MPI_Count displs[],
                     MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_struct,
                    (int count, const int blocklengths[], const MPI_Aint displs[],
                     const MPI_Datatype types[], MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_struct_c,
                    (MPI_Count count, const MPI_Count blocklengths[], const MPI_Count displs[],
                     const MPI_Datatype types[], MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_subarray,
                    (int ndims, const int sizes[], const int subsizes[], const int starts[],
                     int order, MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_subarray_c,
                    (int ndims, const MPI_Count sizes[], const MPI_Count subsizes[],
                     const MPI_Count starts[], int order, MPI_Datatype oldtype,
                     MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_resized,
                    (MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_create_resized_c,
                    (MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_dup, (MPI_Datatype oldtype, MPI_Datatype* newtype));
RINGRUN_MPI_DECLARE(int, Type_commit, (MPI_Datatype * datatype));
RINGRUN_MPI_DECLARE(int, Type_free, (MPI_Datatype * datatype));
RINGRUN_MPI_DECLARE(int, Type_size, (MPI_Datatype datatype, int* size));
RINGRUN_MPI_DECLARE(int, Type_size_c, (MPI_Datatype datatype, MPI_Count* size));
RINGRUN_MPI_DECLARE(int, Type_get_extent, (MPI_Datatype datatype, MPI_Aint* lb, MPI_Aint* extent));
RINGRUN_MPI_DECLARE(int, Type_get_extent_c,
                    (MPI_Datatype datatype, MPI_Count* lb, MPI_Count* extent));
RINGRUN_MPI_DECLARE(int, Type_get_true_extent,
                    (MPI_Datatype datatype, MPI_Aint* lb, MPI_Aint* extent));
RINGRUN_MPI_DECLARE(int, Type_get_true_extent_c,
                    (MPI_Datatype datatype, MPI_Count* lb, MPI_Count* extent));
RINGRUN_MPI_DECLARE(int, Type_set_name, (MPI_Datatype datatype, const char* name));
RINGRUN_MPI_DECLARE(int, Type_get_name, (MPI_Datatype datatype, char* name, int* resultlen));
RINGRUN_MPI_DECLARE(int, Get_address, (const void* location, MPI_Aint* address));
RINGRUN_MPI_DECLARE(MPI_Aint, Aint_add, (MPI_Aint base, MPI_Aint disp));
RINGRUN_MPI_DECLARE(MPI_Aint, Aint_diff, (MPI_Aint addr1, MPI_Aint addr2));
RINGRUN_MPI_DECLARE(int, Pack_size, (int incount, MPI_Datatype datatype, MPI_Comm comm, int* size));
RINGRUN_MPI_DECLARE(int, Pack_size_c,
                    (MPI_Count incount, MPI_Datatype datatype, MPI_Comm comm, MPI_Count* size));
RINGRUN_MPI_DECLARE(int, Pack,
                    (const void* inbuf, int incount, MPI_Datatype datatype, void* outbuf,
                     int outsize, int* position, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Pack_c,
                    (const void* inbuf, MPI_Count incount, MPI_Datatype datatype, void* outbuf,
                     MPI_Count outsize, MPI_Count* position, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Unpack,
                    (const void* inbuf, int insize, int* position, void* outbuf, int outcount,
                     MPI_Datatype datatype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Unpack_c,
                    (const void* inbuf, MPI_Count insize, MPI_Count* position, void* outbuf,
                     MPI_Count outcount, MPI_Datatype datatype, MPI_Comm comm));

/* ---- Operators ---- */

RINGRUN_MPI_DECLARE(int, Op_create, (MPI_User_function * function, int commute, MPI_Op* op));
RINGRUN_MPI_DECLARE(int, Op_create_c, (MPI_User_function_c * function, int commute, MPI_Op* op));
RINGRUN_MPI_DECLARE(int, Op_commutative, (MPI_Op op, int* commute));
RINGRUN_MPI_DECLARE(int, Op_free, (MPI_Op * op));

/* ---- These link, and raise MPI_ERR_UNSUPPORTED_OPERATION ---- */

RINGRUN_MPI_DECLARE(int, Win_allocate, (MPI_Aint, int, MPI_Info, MPI_Comm comm, void*, MPI_Win*));
RINGRUN_MPI_DECLARE(int, Win_create, (void*, MPI_Aint, int, MPI_Info, MPI_Comm comm, MPI_Win*));
RINGRUN_MPI_DECLARE(int, Win_create_dynamic, (MPI_Info, MPI_Comm comm, MPI_Win*));
RINGRUN_MPI_DECLARE(int, Win_attach, (MPI_Win, void*, MPI_Aint));
RINGRUN_MPI_DECLARE(int, Win_complete, (MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_fence, (int, MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_flush, (int, MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_flush_local, (int, MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_free, (MPI_Win*));
RINGRUN_MPI_DECLARE(int, Win_lock, (int, int, int, MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_lock_all, (int, MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_post, (MPI_Group, int, MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_start, (MPI_Group, int, MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_unlock, (int, MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_unlock_all, (MPI_Win));
RINGRUN_MPI_DECLARE(int, Win_wait, (MPI_Win));
RINGRUN_MPI_DECLARE(int, Get,
                    (void*, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, MPI_Win));
RINGRUN_MPI_DECLARE(int, Put,
                    (const void*, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, MPI_Win));
RINGRUN_MPI_DECLARE(int, Accumulate,
                    (const void*, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, MPI_Op,
                     MPI_Win));
RINGRUN_MPI_DECLARE(int, Get_accumulate,
                    (const void*, int, MPI_Datatype, void*, int, MPI_Datatype, int, MPI_Aint, int,
                     MPI_Datatype, MPI_Op, MPI_Win));
RINGRUN_MPI_DECLARE(int, Fetch_and_op,
                    (const void*, void*, MPI_Datatype, int, MPI_Aint, MPI_Op, MPI_Win));
RINGRUN_MPI_DECLARE(int, Compare_and_swap,
                    (const void*, const void*, void*, MPI_Datatype, int, MPI_Aint, MPI_Win));
RINGRUN_MPI_DECLARE(int, Dist_graph_create_adjacent,
                    (MPI_Comm comm, int, const int*, const int*, int, const int*, const int*,
                     MPI_Info, int, MPI_Comm*));
RINGRUN_MPI_DECLARE(int, Dist_graph_neighbors, (MPI_Comm comm, int, int*, int*, int, int*, int*));
RINGRUN_MPI_DECLARE(int, Neighbor_allgather,
                    (const void*, int, MPI_Datatype, void*, int, MPI_Datatype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ineighbor_allgather,
                    (const void*, int, MPI_Datatype, void*, int, MPI_Datatype, MPI_Comm comm,
                     MPI_Request*));
RINGRUN_MPI_DECLARE(int, Neighbor_allgatherv,
                    (const void*, int, MPI_Datatype, void*, const int*, const int*, MPI_Datatype,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ineighbor_allgatherv,
                    (const void*, int, MPI_Datatype, void*, const int*, const int*, MPI_Datatype,
                     MPI_Comm comm, MPI_Request*));
RINGRUN_MPI_DECLARE(int, Neighbor_alltoall,
                    (const void*, int, MPI_Datatype, void*, int, MPI_Datatype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ineighbor_alltoall,
                    (const void*, int, MPI_Datatype, void*, int, MPI_Datatype, MPI_Comm comm,
                     MPI_Request*));
RINGRUN_MPI_DECLARE(int, Neighbor_alltoallv,
                    (const void*, const int*, const int*, MPI_Datatype, void*, const int*,
                     const int*, MPI_Datatype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ineighbor_alltoallv,
                    (const void*, const int*, const int*, MPI_Datatype, void*, const int*,
                     const int*, MPI_Datatype, MPI_Comm comm, MPI_Request*));
RINGRUN_MPI_DECLARE(int, Neighbor_alltoallw,
                    (const void*, const int*, const MPI_Aint*, const MPI_Datatype*, void*,
                     const int*, const MPI_Aint*, const MPI_Datatype*, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ineighbor_alltoallw,
                    (const void*, const int*, const MPI_Aint*, const MPI_Datatype*, void*,
                     const int*, const MPI_Aint*, const MPI_Datatype*, MPI_Comm comm,
                     MPI_Request*));

#endif /* RINGRUN_MPI_FUNCTIONS_H */
