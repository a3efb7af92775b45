! With these macros, one source serves mpif.h, the mpi module and mpi_f08.
#if defined(WITH_F08)
#define USE_MPI use mpi_f08
#define HANDLE(kind) type(kind)
#define NUMBER(handle) handle%MPI_VAL
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, count) type(MPI_Status) :: name(count)
#define FIELD(status, name) status%name
#define FIELD_AT(statuses, at, name) statuses(at)%name
#else
#define USE_MPI use mpi
#define HANDLE(kind) integer
#define NUMBER(handle) handle
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, count) integer :: name(MPI_STATUS_SIZE, count)
#define FIELD(status, name) status(name)
#define FIELD_AT(statuses, at, name) statuses(name, at)
#endif
#define EXPECT(condition) call expect_at(condition, __FILE__, __LINE__)
