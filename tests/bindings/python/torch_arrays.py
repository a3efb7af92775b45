"""Tensors as the arrays of a `Communicator`, in a job of one."""
import torch

import ringrun


class LikeOnGpu(torch.Tensor):
    """Only a CUDA tensor has this, and gives it for a conjugate too, which DLPack refuses."""

    @property
    def __cuda_array_interface__(self):
        return {"shape": self.shape, "typestr": "<c8", "data": (self.data_ptr(), False)}


def refusal(*arguments):
    try:
        runtime.world.all_gather(*arguments)
    except TypeError as error:
        return str(error)
    return "no error"


with ringrun.Runtime() as runtime:
    data = torch.tensor([1 + 2j, 3 - 4j])
    for view, cure in [(data.conj().imag, "resolve_neg"), (data.conj(), "resolve_conj"),
                       (data.as_subclass(LikeOnGpu).conj(), "resolve_conj")]:
        plain = torch.zeros(2, dtype=view.dtype)
        assert cure in refusal(view, plain) and cure in refusal(plain, view)
        runtime.world.all_gather(getattr(view, cure)(), plain)
        assert plain.tolist() == view.tolist()
