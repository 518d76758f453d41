"""A linear layer that runs at full speed on AMD's processors too."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.onnx import is_in_onnx_export

# MKL, which serves `F.linear`, leaves AVX-512 unused on AMD's processors, and so takes twice as
# long as oneDNN, which serves convolutions.
_HAS_FAST_CONVOLUTION = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == 'AVX512'
)
# oneDNN compiles a kernel for each new shape, which a smaller product would not repay.
MIN_MULTIPLICATIONS = 2**25


class Linear(nn.Linear):
    """`nn.Linear`, with the same weights. A large product on a CPU is a 1 x 1 convolution."""

    def forward(self, x: Tensor) -> Tensor:
        if (
            not (_HAS_FAST_CONVOLUTION and x.is_cpu and x.dtype == torch.float32)
            or is_in_onnx_export()
            or torch.is_autocast_enabled('cpu')
            or x.numel() * self.out_features < MIN_MULTIPLICATIONS
        ):
            return super().forward(x)
        row = x.reshape(1, 1, -1, self.in_features).permute(0, 3, 1, 2)
        # Dilation changes nothing here, but without it torch would hand the work back to MKL.
        output = F.conv2d(row, self.weight[..., None, None], self.bias, dilation=2)
        return output.permute(0, 2, 3, 1).reshape(*x.shape[:-1], self.out_features)
