/* The types of the functions that a program gives to MPI. Include <mpi.h>, not this file.
 *
 * The MPIX_ forms take a pointer to state of their own, which a destructor frees with the object.
 */
#ifndef RINGRUN_MPI_CALLBACKS_H
#define RINGRUN_MPI_CALLBACKS_H

typedef void MPIX_Destructor_function(void* state);

/* Operators */
typedef void MPI_User_function(void* left, void* right, int* count, MPI_Datatype* datatype);
typedef void MPI_User_function_c(void* left, void* right, MPI_Count* count, MPI_Datatype* datatype);
typedef void MPIX_User_function_x(void* left, void* right, MPI_Count count, MPI_Datatype datatype,
                                  void* state);

/* Error handlers */
typedef void MPI_Comm_errhandler_function(MPI_Comm* comm, int* code, ...);
typedef void MPI_File_errhandler_function(MPI_File* file, int* code, ...);
typedef void MPI_Session_errhandler_function(MPI_Session* session, int* code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win* win, int* code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef MPI_Comm_errhandler_function MPI_Handler_function;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;
typedef void MPIX_Comm_errhandler_function_x(MPI_Comm comm, int code, void* state);
typedef void MPIX_File_errhandler_function_x(MPI_File file, int code, void* state);
typedef void MPIX_Session_errhandler_function_x(MPI_Session session, int code, void* state);
typedef void MPIX_Win_errhandler_function_x(MPI_Win win, int code, void* state);

/* Attributes */
typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int keyval, void* state, void* value,
                                        void* copied_value, int* flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int keyval, void* value, void* state);
typedef int MPI_Type_copy_attr_function(MPI_Datatype datatype, int keyval, void* state, void* value,
                                        void* copied_value, int* flag);
typedef int MPI_Type_delete_attr_function(MPI_Datatype datatype, int keyval, void* value,
                                          void* state);
typedef int MPI_Win_copy_attr_function(MPI_Win win, int keyval, void* state, void* value,
                                       void* copied_value, int* flag);
typedef int MPI_Win_delete_attr_function(MPI_Win win, int keyval, void* value, void* state);
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;

/* Generalized requests */
typedef int MPI_Grequest_query_function(void* state, MPI_Status* status);
typedef int MPI_Grequest_free_function(void* state);
typedef int MPI_Grequest_cancel_function(void* state, int complete);

/* Data representations of files */
typedef int MPI_Datarep_extent_function(MPI_Datatype datatype, MPI_Aint* extent, void* state);
typedef int MPI_Datarep_conversion_function(void* buffer, MPI_Datatype datatype, int count,
                                            void* file_buffer, MPI_Offset position, void* state);
typedef int MPI_Datarep_conversion_function_c(void* buffer, MPI_Datatype datatype, MPI_Count count,
                                              void* file_buffer, MPI_Offset position, void* state);

#endif /* RINGRUN_MPI_CALLBACKS_H */
