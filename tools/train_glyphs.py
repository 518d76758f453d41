"""Train the glyph orientation network on rendered text and labelled photos."""

import argparse
import sys
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
import torch
from safetensors.torch import save
from torch.nn import functional

from ctbd_mm.engine.muon import MuonAdamW
from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.images import load_image
from ctbd_mm.linker.model.glyphs import get_glyph_shapes, score_glyphs
from ctbd_mm.models.linker.network import TorchNetwork
from ctbd_mm.synthesis.orientation_crops import generate_photo_crops, render_crops

BATCH_SIZE, CROPS_PER_WORD = 128, 10
Crops = tuple[torch.Tensor, torch.Tensor]  # pixels, and quarters


def stack_crops(parts: list[tuple[np.ndarray, np.ndarray]]) -> Crops:
    pixels, quarters = zip(*parts, strict=True)
    return torch.tensor(np.concatenate(pixels, dtype='f2')), torch.tensor(np.concatenate(quarters))


def collect_crops(annotations: Path, texts: int) -> tuple[Crops, Crops]:
    """Return the training crops, and those of every fifth photo, which are held out."""
    random = Random(0)
    training = [render_crops(random) for _ in range(texts)]
    held_out: list[tuple[np.ndarray, np.ndarray]] = []
    for index, page in enumerate(read_annotations(annotations, require_images=True)):
        page = page.select(np.flatnonzero(~page.ignored))
        if page.polygons:
            image = load_image(annotations.parent / str(page.image_path))
            crops = generate_photo_crops(image, page.polygons, page.texts, random)
            if index % 5:
                training += islice(crops, CROPS_PER_WORD)
            else:
                held_out += islice(crops, 1)
    return stack_crops(training), stack_crops(held_out)


def train_network(network: TorchNetwork, crops: Crops, steps: int) -> None:
    optimizer = MuonAdamW(network.parameters(), lr=6e-3, betas=(0.9, 0.98), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, steps)
    for step in range(steps):
        chosen = torch.randint(len(crops[0]), (BATCH_SIZE,))
        pixels, quarters = crops[0][chosen].float(), crops[1][chosen]
        half = BATCH_SIZE // 2
        pixels[half:], quarters[half:] = pixels[half:].flip(2, 3), (quarters[half:] + 2) % 4
        pixels *= torch.where(torch.rand(BATCH_SIZE, 1, 1, 1) < 0.1, -1, 1)
        loss = functional.cross_entropy(network.run(score_glyphs, pixels), quarters)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 1000 == 0:
            print(f'step {step}: loss {loss.item():.3f}', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('annotations', type=Path, help='such as data/scenes/train.json')
    parser.add_argument('--out', type=Path, required=True, help='a file that does not exist yet')
    parser.add_argument('--texts', type=int, default=160_000, help='how many to render')
    parser.add_argument('--steps', type=int, default=45_000)
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f'{args.out} exists')
    torch.manual_seed(0)
    crops, (pixels, quarters) = collect_crops(args.annotations, args.texts)
    network = TorchNetwork(get_glyph_shapes())
    train_network(network, crops, args.steps)
    args.out.write_bytes(save(network.state_dict()))
    with torch.no_grad():
        correct = network.run(score_glyphs, pixels.float()).argmax(1) == quarters
    print(f'{correct.float().mean():.1%} of {len(correct)} held-out crops are correct')


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(f'error: {error}')
