"""Generates the Fortran interfaces, and the C behind them, from the table of MPI's functions."""
