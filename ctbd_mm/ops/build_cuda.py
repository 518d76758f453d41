"""Build mmcv's deformable attention kernel, alone, from the sources in the mmcv-lite wheel.

Run ``python -m ctbd_mm.ops.build_cuda``. It needs nvcc and a C++ compiler. Without a GPU in the
machine, name the target, as in ``TORCH_CUDA_ARCH_LIST=9.0``.
"""

import argparse
import os
import sys
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from setuptools import Distribution
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CUDAExtension

from ctbd_mm.io.files import write_atomic
from ctbd_mm.ops.cuda_backend import find_cuda_kernel, get_built_kernel_path


def build_kernel() -> Path:
    """Compile and link the kernel, and put it where ``ms_deform_attn`` looks for it."""
    target = get_built_kernel_path()
    sources = Path(str(distribution('mmcv-lite').locate_file('mmcv/ops/csrc')))
    # A bare nvcc lacks some headers and the runtime library. torch's NVIDIA wheels carry them.
    nvidia = Path(torch.__file__).parents[1] / 'nvidia'
    extension = CUDAExtension(
        target.stem,
        [
            str(Path(__file__).with_name('cuda_binding.cpp')),
            str(sources / 'pytorch' / 'cuda' / 'ms_deform_attn_cuda.cu'),
        ],
        include_dirs=[str(sources / 'common'), str(sources / 'common' / 'cuda')],
        extra_compile_args={
            'cxx': [],
            'nvcc': [f'-Xcompiler=-idirafter,{path}' for path in nvidia.glob('*/include')],
        },
    )
    if runtime := next(nvidia.glob('*/lib/libcudart.so.*'), None):
        extension.libraries.remove('cudart')
        extension.extra_objects.append(str(runtime))
    with TemporaryDirectory() as directory:
        builder = BuildExtension(Distribution({'ext_modules': [extension]}), use_ninja=False)
        builder.build_lib = builder.build_temp = directory
        builder.ensure_finalized()
        builder.run()
        write_atomic(target, Path(builder.get_ext_fullpath(extension.name)).read_bytes())
    return target


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if torch.version.cuda is None:
        sys.exit('error: this build of torch has no CUDA')
    if CUDA_HOME is None:
        sys.exit('error: nvcc was not found: put it on the PATH, or set CUDA_HOME')
    if not torch.cuda.is_available() and not os.environ.get('TORCH_CUDA_ARCH_LIST'):
        sys.exit('error: no GPU to build for: name one, as in TORCH_CUDA_ARCH_LIST=9.0')
    target = build_kernel()
    find_cuda_kernel()  # Loading it shows that every symbol links.
    print(f'Built and loaded {target}')


if __name__ == '__main__':
    main()
