/* MPI's functions that communicate. Include <mpi.h>, not this file. */
#ifndef RINGRUN_MPI_COMMUNICATION_H
#define RINGRUN_MPI_COMMUNICATION_H

/* ---- Messages ---- */

RINGRUN_MPI_DECLARE(int, Send,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Send_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Isend,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Isend_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Send_init,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Send_init_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Rsend,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Rsend_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Irsend,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Irsend_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Rsend_init,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Rsend_init_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ssend,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ssend_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Issend,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Issend_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ssend_init,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ssend_init_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Bsend,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Bsend_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ibsend,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ibsend_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Bsend_init,
                    (const void* buf, int count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Bsend_init_c,
                    (const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Recv,
                    (void* buf, int count, MPI_Datatype datatype, int source, int tag,
                     MPI_Comm comm, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Recv_c,
                    (void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                     MPI_Comm comm, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Irecv,
                    (void* buf, int count, MPI_Datatype datatype, int source, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Irecv_c,
                    (void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Recv_init,
                    (void* buf, int count, MPI_Datatype datatype, int source, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Recv_init_c,
                    (void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Sendrecv,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
                     int sendtag, void* recvbuf, int recvcount, MPI_Datatype recvtype, int source,
                     int recvtag, MPI_Comm comm, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Sendrecv_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                     int sendtag, void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                     int source, int recvtag, MPI_Comm comm, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Sendrecv_replace,
                    (void* buf, int count, MPI_Datatype datatype, int dest, int sendtag, int source,
                     int recvtag, MPI_Comm comm, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Sendrecv_replace_c,
                    (void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                     int source, int recvtag, MPI_Comm comm, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Probe, (int source, int tag, MPI_Comm comm, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Iprobe,
                    (int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Buffer_attach, (void* buffer, int size));
RINGRUN_MPI_DECLARE(int, Buffer_attach_c, (void* buffer, MPI_Count size));
RINGRUN_MPI_DECLARE(int, Buffer_detach, (void* buffer_addr, int* size));
RINGRUN_MPI_DECLARE(int, Buffer_detach_c, (void* buffer_addr, MPI_Count* size));

/* ---- Requests and statuses ---- */

RINGRUN_MPI_DECLARE(int, Wait, (MPI_Request * request, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Test, (MPI_Request * request, int* flag, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Waitall, (int count, MPI_Request requests[], MPI_Status* statuses));
RINGRUN_MPI_DECLARE(int, Testall,
                    (int count, MPI_Request requests[], int* flag, MPI_Status* statuses));
RINGRUN_MPI_DECLARE(int, Waitany,
                    (int count, MPI_Request requests[], int* index, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Testany,
                    (int count, MPI_Request requests[], int* index, int* flag, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Waitsome,
                    (int incount, MPI_Request requests[], int* outcount, int indices[],
                     MPI_Status* statuses));
RINGRUN_MPI_DECLARE(int, Testsome,
                    (int incount, MPI_Request requests[], int* outcount, int indices[],
                     MPI_Status* statuses));
RINGRUN_MPI_DECLARE(int, Request_get_status, (MPI_Request request, int* flag, MPI_Status* status));
RINGRUN_MPI_DECLARE(int, Start, (MPI_Request * request));
RINGRUN_MPI_DECLARE(int, Startall, (int count, MPI_Request requests[]));
RINGRUN_MPI_DECLARE(int, Cancel, (MPI_Request * request));
RINGRUN_MPI_DECLARE(int, Request_free, (MPI_Request * request));
RINGRUN_MPI_DECLARE(int, Test_cancelled, (const MPI_Status* status, int* flag));
RINGRUN_MPI_DECLARE(int, Get_count, (const MPI_Status* status, MPI_Datatype datatype, int* count));
RINGRUN_MPI_DECLARE(int, Get_count_c,
                    (const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count));
RINGRUN_MPI_DECLARE(int, Get_elements,
                    (const MPI_Status* status, MPI_Datatype datatype, int* count));
RINGRUN_MPI_DECLARE(int, Get_elements_c,
                    (const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count));

/* ---- Collectives that move data ---- */

RINGRUN_MPI_DECLARE(int, Barrier, (MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ibarrier, (MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Bcast,
                    (void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Bcast_c,
                    (void* buffer, MPI_Count count, MPI_Datatype datatype, int root,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ibcast,
                    (void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ibcast_c,
                    (void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Allgather,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     int recvcount, MPI_Datatype recvtype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Allgather_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Iallgather,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Iallgather_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Allgatherv,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const int recvcounts[], const int rdispls[], MPI_Datatype recvtype,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Allgatherv_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const MPI_Count recvcounts[], const MPI_Aint rdispls[], MPI_Datatype recvtype,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Iallgatherv,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const int recvcounts[], const int rdispls[], MPI_Datatype recvtype,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Iallgatherv_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const MPI_Count recvcounts[], const MPI_Aint rdispls[], MPI_Datatype recvtype,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Gather,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Gather_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Igather,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Igather_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Gatherv,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const int recvcounts[], const int rdispls[], MPI_Datatype recvtype, int root,
                     MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Gatherv_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const MPI_Count recvcounts[], const MPI_Aint rdispls[], MPI_Datatype recvtype,
                     int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Igatherv,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const int recvcounts[], const int rdispls[], MPI_Datatype recvtype, int root,
                     MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Igatherv_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const MPI_Count recvcounts[], const MPI_Aint rdispls[], MPI_Datatype recvtype,
                     int root, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Scatter,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Scatter_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Iscatter,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Iscatter_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Scatterv,
                    (const void* sendbuf, const int sendcounts[], const int sdispls[],
                     MPI_Datatype sendtype, void* recvbuf, int recvcount, MPI_Datatype recvtype,
                     int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Scatterv_c,
                    (const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                     MPI_Datatype recvtype, int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Iscatterv,
                    (const void* sendbuf, const int sendcounts[], const int sdispls[],
                     MPI_Datatype sendtype, void* recvbuf, int recvcount, MPI_Datatype recvtype,
                     int root, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Iscatterv_c,
                    (const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                     MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Alltoall,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     int recvcount, MPI_Datatype recvtype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Alltoall_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ialltoall,
                    (const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                     int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ialltoall_c,
                    (const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Alltoallv,
                    (const void* sendbuf, const int sendcounts[], const int sdispls[],
                     MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                     const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Alltoallv_c,
                    (const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     MPI_Datatype sendtype, void* recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ialltoallv,
                    (const void* sendbuf, const int sendcounts[], const int sdispls[],
                     MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                     const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ialltoallv_c,
                    (const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     MPI_Datatype sendtype, void* recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Alltoallw,
                    (const void* sendbuf, const int sendcounts[], const int sdispls[],
                     const MPI_Datatype sendtypes[], void* recvbuf, const int recvcounts[],
                     const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Alltoallw_c,
                    (const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     const MPI_Datatype sendtypes[], void* recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ialltoallw,
                    (const void* sendbuf, const int sendcounts[], const int sdispls[],
                     const MPI_Datatype sendtypes[], void* recvbuf, const int recvcounts[],
                     const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                     MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ialltoallw_c,
                    (const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     const MPI_Datatype sendtypes[], void* recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                     MPI_Request* request));

/* ---- Collectives that reduce ---- */

RINGRUN_MPI_DECLARE(int, Allreduce,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Allreduce_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Iallreduce,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Iallreduce_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Scan,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Scan_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Iscan,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Iscan_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Exscan,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Exscan_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Iexscan,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Iexscan_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Reduce,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                     MPI_Op op, int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Reduce_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op, int root, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ireduce,
                    (const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                     MPI_Op op, int root, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ireduce_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op, int root, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Reduce_scatter_block,
                    (const void* sendbuf, void* recvbuf, int recvcount, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Reduce_scatter_block_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count recvcount, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ireduce_scatter_block,
                    (const void* sendbuf, void* recvbuf, int recvcount, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ireduce_scatter_block_c,
                    (const void* sendbuf, void* recvbuf, MPI_Count recvcount, MPI_Datatype datatype,
                     MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Reduce_scatter,
                    (const void* sendbuf, void* recvbuf, const int recvcounts[],
                     MPI_Datatype datatype, MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Reduce_scatter_c,
                    (const void* sendbuf, void* recvbuf, const MPI_Count recvcounts[],
                     MPI_Datatype datatype, MPI_Op op, MPI_Comm comm));
RINGRUN_MPI_DECLARE(int, Ireduce_scatter,
                    (const void* sendbuf, void* recvbuf, const int recvcounts[],
                     MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Ireduce_scatter_c,
                    (const void* sendbuf, void* recvbuf, const MPI_Count recvcounts[],
                     MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request* request));
RINGRUN_MPI_DECLARE(int, Reduce_local,
                    (const void* inbuf, void* inoutbuf, int count, MPI_Datatype datatype,
                     MPI_Op op));
RINGRUN_MPI_DECLARE(int, Reduce_local_c,
                    (const void* inbuf, void* inoutbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op));

#endif /* RINGRUN_MPI_COMMUNICATION_H */
