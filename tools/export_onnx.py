"""Export the DQ-DETR detector of a config to one ONNX file, for `ctbd --detector FILE`."""

import argparse
import sys
from collections.abc import Sequence

from ctbd_mm.errors import InputError


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', help="a config file, or the name of one of ctbd_mm's")
    parser.add_argument('checkpoint', help='the weights, or "none" if the config names them')
    parser.add_argument('output', help='the .onnx file to write; it must not exist')
    parser.add_argument(
        '--long-side',
        type=int,
        metavar='PIXELS',
        help="scale images to this long side (default: the size in the config's test pipeline)",
    )
    args = parser.parse_args(argv)
    from mmengine.logging import MMLogger

    from ctbd_mm.apis.export import export_detector

    MMLogger.get_instance('export_onnx', log_level='WARNING')  # no line for each weight
    checkpoint = None if args.checkpoint.lower() == 'none' else args.checkpoint
    try:
        export_detector(args.config, checkpoint, args.output, args.long_side)
    except InputError as error:
        sys.exit(f'error: {error}')


if __name__ == '__main__':
    main()
