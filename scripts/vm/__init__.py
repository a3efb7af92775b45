"""Virtual machines with a Soft-RoCE device, for scripts/rxe-vm and the tests."""
