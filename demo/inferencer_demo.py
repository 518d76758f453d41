"""Print the blocks of images with an MMOCR detector and recognizer, and save overlays.

python demo/inferencer_demo.py demo/board.jpg --model DBNet --rec CRNN
"""

import argparse
import sys

from ctbd_mm.errors import InputError


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument('inputs', nargs='+', help='images or directories')
    parser.add_argument('--model', required=True, help="our config, or an MMOCR detector's")
    parser.add_argument('--weights')
    parser.add_argument('--rec', help="an MMOCR recognizer's config or name")
    parser.add_argument('--rec-weights')
    parser.add_argument('--device')
    parser.add_argument('--out-dir', default='work_dirs/inferencer_demo')
    args = parser.parse_args(argv)

    from ctbd_mm.apis.inferencer import ContextualBlockInferencer

    inferencer = ContextualBlockInferencer(
        args.model, args.weights, args.rec, args.rec_weights, device=args.device
    )
    results = inferencer(args.inputs, out_dir=args.out_dir, save_vis=True, save_pred=True)
    for prediction in results['predictions']:
        for block in prediction['blocks']:
            print(block['text'] or f'units {block["indices"]}')
    print(f'Overlays and JSON are in {args.out_dir}', file=sys.stderr)


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(f'error: {error}')
