"""Write the mean of linker exports that were trained on from one checkpoint."""

import argparse
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('exports', nargs='+', type=Path)
    parser.add_argument('--out', type=Path, required=True, help='a file that does not exist yet')
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f'{args.out} exists')
    exports = list(map(load_file, args.exports))
    mean = {
        name: np.asarray(np.mean([export[name] for export in exports], 0), first.dtype)
        for name, first in exports[0].items()
    }
    args.out.write_bytes(save(mean))


if __name__ == '__main__':
    main()
