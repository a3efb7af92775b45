"""torch.distributed.checkpoint in the object store.

    dcp.save(state, storage_writer=StoreWriter("s3://bucket/run/step-100"))
    dcp.load(state, storage_reader=StoreReader("s3://bucket/run/step-100"))
"""
from ._checkpoint_reader import StoreReader
from ._checkpoint_writer import StoreWriter

__all__ = ["StoreReader", "StoreWriter"]
