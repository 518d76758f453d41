"""Train the sign network, cross-validate it on labelled photos, and add it to a linker's weights.

One network is pretrained on generated pages. Copies of it then train on the photos: one for each
fold, which is scored on the photos that it has not seen, and one on all of them, which is written.
"""

import argparse
import sys
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download
from joblib import Parallel, delayed
from safetensors.numpy import save

from ctbd_mm.engine.sign_chunks import build_chunks
from ctbd_mm.engine.sign_trainer import Schedule, SignTrainer, run_trainers
from ctbd_mm.errors import InputError
from ctbd_mm.evaluation import score_chains
from ctbd_mm.geometry.packing import Chains
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.images import load_image
from ctbd_mm.linker.model.quantization import dequantize_weights, quantize_weights
from ctbd_mm.linker.model.runtime import Runtime
from ctbd_mm.linker.model.weights import (
    BUNDLED_WEIGHTS,
    PREFIX,
    Weights,
    convert_to_weights,
    load_linker,
    read_enforce_ocr_lines,
)
from ctbd_mm.linker.preprocessing.batch import build_unit_batch
from ctbd_mm.linker.preprocessing.image import add_image_features
from ctbd_mm.linker.preprocessing.page import Orientation, PreprocessedPage
from ctbd_mm.linker.reading_order.network import ORDER_PREFIX
from ctbd_mm.linker.signs.inputs import build_sign_units
from ctbd_mm.linker.signs.network import SIGN_NETWORK
from ctbd_mm.linker.signs.scoring import score_sign_links
from ctbd_mm.linker.signs.subwords import Tokenizer
from ctbd_mm.models.linker.minilm import REPOSITORY, convert_minilm
from ctbd_mm.models.linker.network import SignNetwork
from ctbd_mm.structures.decoder import decode
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import sign_pages

LAYER_COUNT, EMBEDDING_WIDTH = 2, 160
PRETRAINING = Schedule(4800, encoder_learning_rate=6e-5, dropout=0.05)
PHOTO_TRAINING = Schedule(700, 2e-3, 0, 0.2, 0.1, 0.12, 0.1)
# The sources of each chunk of a batch, and the number of chunks generated of each source.
PRETRAINING_BATCH = ['corpus'] * 3 + ['other']
PHOTO_BATCH = ['photos'] * 2 + ['detections', 'corpus other']
CHUNK_COUNTS = dict(corpus=4200, other=1000, photos=1500, detections=450)
CHUNKS_PER_TASK = 12
# The whole file must stay under 8 MB.
FOUR_BIT_PREFIXES = 'encoder.words', 'encoder.layers.'

Photos = Sequence[Page]


def read_photos(path: Path, fold_count: int) -> list[Photos]:
    """Return the photos of each fold, with their image features and without ignored units."""
    folds: list[list[Page]] = [[] for _ in range(fold_count)]
    for index, page in enumerate(read_annotations(path, require_images=True)):
        if page.chains and page.has_blocks:
            image = load_image(path.parent / str(page.image_path))
            page = add_image_features(image, page.select(np.flatnonzero(~page.ignored)))
            folds[index % fold_count].append(page)
    if not all(folds):
        raise InputError(f'{path}: each of the {fold_count} folds needs a photo with a block')
    return list(folds)


def generate_chunks(
    source: str, photos: Photos, count: int, seed: int, linker: Runtime, vocabulary: bytes
) -> list[np.ndarray]:
    random = np.random.default_rng(seed)
    generate_pages = {
        'corpus': sign_pages.generate_corpus_pages,
        'other': sign_pages.generate_other_pages,
    }.get(source, partial(sign_pages.generate_photo_pages, photos))
    return build_chunks(generate_pages(random), count, linker, Tokenizer(vocabulary), random)


def link_photos(weights: Weights, photos: Photos) -> list[tuple[Chains, Chains]]:
    """Return each photo's ground-truth chains, and those of the sign network alone."""
    network, pairs = Runtime(dequantize_weights(weights)), []
    for page in photos:
        quarters = round((page.angle or 0) / 90)
        upright = PreprocessedPage.from_page(page).unrotate(quarters, Orientation.KNOWN)
        batch = build_unit_batch([upright])
        chains = decode(score_sign_links(network, build_sign_units(batch)).compute_unit_scores())
        pairs.append((page.chains, [batch.units[chain].tolist() for chain in chains]))
    return pairs


def train_networks(
    args: argparse.Namespace, linker: Runtime, folds: dict[str, list[Photos]]
) -> list[Weights]:
    """Return the quantized weights of each fold's network, and last those trained on all folds."""
    directory = args.encoder or snapshot_download(
        REPOSITORY, allow_patterns=['model.safetensors', 'vocab.txt']
    )
    encoder = convert_minilm(Path(directory), LAYER_COUNT, EMBEDDING_WIDTH)
    tasks = []  # source, fold or -1, photos, chunk count
    for source, total in CHUNK_COUNTS.items():
        parts = dict(enumerate(folds[source])) if source in folds else {-1: ()}
        count = max(round(total * args.scale / len(parts)), 1)
        for fold, photos in parts.items():
            sizes = np.diff([*range(0, count, CHUNKS_PER_TASK), count])
            tasks += [(source, fold, photos, int(size)) for size in sizes]
    results = Parallel(args.jobs)(
        delayed(generate_chunks)(source, photos, count, seed, linker, bytes(encoder['vocabulary']))
        for seed, (source, _, photos, count) in enumerate(tasks)
    )
    device = 'cuda' if torch.cuda.is_available() else 'cpu'
    chunks = [torch.from_numpy(np.concatenate(x)).to(device) for x in zip(*results, strict=True)]
    task_sources, task_folds, _, counts = zip(*tasks, strict=True)
    chunk_sources, chunk_folds = np.repeat(task_sources, counts), np.repeat(task_folds, counts)

    def build_trainer(
        network: SignNetwork, batch: list[str], schedule: Schedule, fold: int
    ) -> SignTrainer:
        sources = [
            np.flatnonzero(np.isin(chunk_sources, names.split()) & (chunk_folds != fold))
            for names in batch
        ]
        steps = max(round(schedule.steps * args.scale), 3)
        return SignTrainer(network, chunks, sources, replace(schedule, steps=steps))

    base = SignNetwork(encoder).to(device)
    run_trainers([build_trainer(base, PRETRAINING_BATCH, PRETRAINING, args.folds)])
    # The encoder is frozen from here on, so the other weights adapt to its quantization.
    base.load(dequantize_weights(export_weights(base)), 'the pretrained network')
    trainers = [
        build_trainer(deepcopy(base), PHOTO_BATCH, PHOTO_TRAINING, fold)
        for fold in range(args.folds + 1)
    ]
    run_trainers(trainers)
    return [export_weights(each.network) for each in trainers]


def export_weights(network: SignNetwork) -> Weights:
    return quantize_weights(convert_to_weights(network.state_dict(), ''), FOUR_BIT_PREFIXES)


def write_linker(path: Path, linker_path: str | Path, sign_weights: Weights) -> None:
    """Write the linker at `linker_path` with `sign_weights` as its sign network."""
    weights = {f'{SIGN_NETWORK}.{name}': array for name, array in sign_weights.items()}
    for name, array in load_linker(linker_path).items():
        # Weights of format 1 take the bundled order network, so that one stays exact.
        is_halved = array.dtype.kind == 'f' and not name.startswith(ORDER_PREFIX)
        if not name.startswith(f'{SIGN_NETWORK}.'):
            weights[name] = array.astype(np.float16) if is_halved else array
    weights['format_version'] = np.array(3)
    metadata = {'enforce_ocr_lines': str(read_enforce_ocr_lines(linker_path)).lower()}
    path.write_bytes(save({PREFIX + name: x for name, x in weights.items()}, metadata))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('photos', type=Path, help='such as data/scenes/train.json')
    parser.add_argument('detections', type=Path, help='the same photos, from label_detections.py')
    parser.add_argument('--out', type=Path, required=True, help='a file that does not exist yet')
    parser.add_argument('--linker', default=BUNDLED_WEIGHTS, help='the weights to add it to')
    parser.add_argument('--encoder', type=Path, help=f'a BERT directory in place of {REPOSITORY}')
    parser.add_argument('--folds', type=int, choices=range(2, 11), default=5, metavar='COUNT')
    parser.add_argument('--scale', type=float, default=1, help='a factor on the steps and the data')
    parser.add_argument('--jobs', type=int, default=-1, help='processes that generate the data')
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f'{args.out} exists')
    if (linker := load_linker(args.linker))['format_version'] == 1:
        raise InputError(f'{args.linker}: a sign network cannot be added to linker format 1')
    torch.manual_seed(0)
    np.random.seed(0)
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.backends.cuda.enable_cudnn_sdp(False)

    folds = {name: read_photos(vars(args)[name], args.folds) for name in ('photos', 'detections')}
    *fold_weights, sign_weights = train_networks(args, Runtime(linker), folds)
    write_linker(args.out, args.linker, sign_weights)
    for name, photos in folds.items():
        results = list(map(link_photos, fold_weights, photos))
        scores = ', '.join(f'{score_chains(pairs)["block_F1"]:.1f}' for pairs in results)
        total = score_chains(pair for pairs in results for pair in pairs)['block_F1']
        print(f'{name}: held-out block F1 {total:.1f} (by fold: {scores})')


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(f'error: {error}')
