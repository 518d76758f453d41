"""Convert a checkpoint of tools/fit_line_head.py to the files that the package bundles.

The weights are stored in half precision, the line head's in a file of their own. The graph holds
no weights: it changes only with the network and its settings.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from safetensors.torch import save

from ctbd_mm.apis.export import build_onnx_model, load_model
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import write_atomic
from ctbd_mm.ocr.word_detection import GRAPH, LINE_WEIGHTS, WEIGHTS

# `ctbd` runs the detector at a smaller size than the config's test does, for speed. It takes
# weaker words too, because the recognizer rejects the false ones.
LONG_SIDE, SCORE_THRESHOLD = 640, 0.4


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('directory', type=Path, help='a new one; copy its files to ctbd_mm/weights')
    args = parser.parse_args(argv)
    if args.directory.exists():
        raise InputError(f'output path {args.directory} exists')
    options = {'model.detector.head.score_threshold': SCORE_THRESHOLD}
    model = load_model(load_config('mobile_lines.py', cfg_options=options), args.checkpoint)
    files: dict[Path, dict] = {WEIGHTS: {}, LINE_WEIGHTS: {}}
    for key, weight in model.state_dict().items():
        if weight.is_floating_point():
            path = LINE_WEIGHTS if key.startswith('line_head.') else WEIGHTS
            # A batch norm's variance can exceed the range of half precision.
            files[path][key] = (weight if 'running_' in key else weight.half()).contiguous()
    for path, weights in files.items():
        write_atomic(args.directory / path.name, save(weights))
    # On a dense page the line map covers what a fixed number of queries leaves out.
    graph = build_onnx_model(
        model, (LONG_SIDE, LONG_SIDE), fixed_queries=True, external_weights=True
    )
    write_atomic(args.directory / GRAPH.name, graph.SerializeToString())


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(f'error: {error}')
