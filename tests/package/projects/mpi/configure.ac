AC_INIT([mpi], [1])
AM_INIT_AUTOMAKE([foreign no-dependencies])
AX_PROG_CC_MPI([], [], [AC_MSG_ERROR([no MPI])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
