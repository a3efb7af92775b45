// Stands in for PyTorch's header of this name, which c10d's headers include. That one declares all
// of PyTorch's operators, and c10d needs only these.
#pragma once

#include <ATen/DeviceGuard.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
