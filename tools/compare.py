"""Train and test every linking head on the same given units, and print the comparison table.

Each run's scores are kept in the work directory, so a second call does only what is missing.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import read_json, write_atomic

CONFIGS = Path(__file__).resolve().parent.parent / 'configs'
UNTRAINED = {'Clustering': 'mean_shift.py', 'Bundled linker': 'comparison/compare_linker.py'}
TRAINED = {
    'CRAFT': 'comparison/compare_craft.py',
    'LINK': 'comparison/compare_link.py',
    'CUTE': 'comparison/compare_cute.py',
    'Baseline': 'comparison/compare_baseline.py',
    '+DGSR': 'comparison/compare_dgsr.py',
    '+CAF': 'comparison/compare_caf.py',
    'DRFormer': 'comparison/compare_drformer.py',
    'DRFormer, pruning last': 'comparison/compare_prune_last.py',
    'DRFormer + our additions': 'comparison/compare_additions.py',
    'CUTE: feature': 'comparison/compare_cute_feature.py',
    'CUTE: feature, spatial': 'comparison/compare_cute_feature_spatial.py',
    'CUTE: feature, index': 'comparison/compare_cute_feature_index.py',
    'CUTE: index, spatial': 'comparison/compare_cute_index_spatial.py',
}
ROWS = {**UNTRAINED, **TRAINED}
# Without pixels there is no cross-attention to put first.
GEOMETRY_ROWS = [
    *UNTRAINED,
    'CUTE: index, spatial',
    'Baseline',
    '+DGSR',
    'DRFormer',
    'DRFormer + our additions',
]
DECODERS = ('assignment', 'argmax')
SCORES = ('LA', 'LC', 'GA', 'link_F1', 'block_F1')
Result = dict[str, Any]


def measure_row(row: str, seed: int, args: argparse.Namespace, work_dir: Path) -> Result:
    """Train the row if it trains, and score it with both decoders."""
    from ctbd_mm.engine.jobs import run_test, run_training
    from ctbd_mm.engine.overrides import load_config

    cfg = load_config(
        CONFIGS / ROWS[row],
        data_root=args.data_root,
        work_dir=work_dir,
        cfg_options={'randomness.seed': seed, 'log_level': 'WARNING'},
    )
    result: Result = {}
    if row in TRAINED:
        cfg.custom_hooks[0].seconds = args.seconds
        cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = cfg.default_hooks.checkpoint = None
        cfg.model.cache_dir = str(args.work_dir / 'features')
        cfg.model.detector_checkpoint = args.detector or cfg.model.detector_checkpoint
        if args.no_pixels:
            cfg.model.update(detector=None, data_preprocessor=None)
            if cfg.model.link_head.type == 'DRFormerHead':
                cfg.model.link_head.update(in_channels=None, unit_dims=None)
        runner = run_training(cfg)
        result['steps'] = runner.iter
        for decoder in DECODERS:
            runner.model.decoder = decoder
            result[decoder] = runner.test()
    else:
        for decoder in DECODERS:
            cfg.model.decoder = decoder
            result[decoder] = run_test(cfg)
    return result


def format_mean_and_deviation(values: list[float]) -> str:
    deviation = f' ± {statistics.stdev(values):.1f}' if len(values) > 1 else ''
    return f'{statistics.mean(values):.1f}{deviation}'


def format_table(results: dict[str, list[Result]], decoder: str) -> str:
    """Return a Markdown table of means and standard deviations over the seeds."""
    lines = [[f'Decoder: {decoder}', *(name.replace('_', ' ') for name in SCORES), 'Steps']]
    lines.append(['---'] * len(lines[0]))
    for row, runs in results.items():
        cells = [
            format_mean_and_deviation([run[decoder][f'block/{name}'] for run in runs])
            for name in SCORES
        ]
        steps = statistics.mean(run.get('steps', 0) for run in runs)
        lines.append([row, *cells, f'{steps:,.0f}' if steps else 'none'])
    return '\n'.join(f'| {" | ".join(line)} |' for line in lines)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data-root', type=Path, default=Path('data/scenes'))
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/comparison'))
    parser.add_argument('--seconds', type=float, default=180, help='CPU time of each training run')
    parser.add_argument('--seeds', type=int, default=1)
    parser.add_argument('--rows', nargs='+', choices=ROWS, metavar='ROW')
    parser.add_argument('--detector', metavar='FILE', help='other weights for the mobile detector')
    parser.add_argument('--no-pixels', action='store_true', help='for a set that has no images')
    parser.add_argument(
        '--redo', action='store_true', help='measure again the rows that have stored scores'
    )
    args = parser.parse_args(argv)
    available = GEOMETRY_ROWS if args.no_pixels else list(ROWS)
    rows = args.rows or available
    if unavailable := [row for row in rows if row not in available]:
        parser.error(f'{unavailable[0]} needs pixels: with --no-pixels, choose from {available}')

    results: dict[str, list[Result]] = {row: [] for row in rows}
    setting = {'data_root': str(args.data_root.resolve()), 'seconds': args.seconds}
    setting.update(detector=args.detector, no_pixels=args.no_pixels)
    for seed in range(max(args.seeds, 1)):
        for row in (row for row in rows if row in TRAINED or seed == 0):
            name = f'{Path(ROWS[row]).stem}{"_no_pixels" * args.no_pixels}_seed{seed}'
            scores_path = args.work_dir / name / 'scores.json'
            if (
                args.redo
                or not scores_path.is_file()
                or read_json(scores_path)['setting'] != setting
            ):
                print(f'{row}, seed {seed}', file=sys.stderr)
                result = measure_row(row, seed, args, scores_path.parent)
                write_atomic(scores_path, json.dumps({**result, 'setting': setting}))
            results[row].append(read_json(scores_path))
    print(*(format_table(results, decoder) for decoder in DECODERS), sep='\n\n')


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(f'error: {error}')
