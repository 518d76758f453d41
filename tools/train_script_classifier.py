"""Train the script classifier on the frozen recognizer's features of rendered and real lines."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import nn
from tqdm import tqdm

from ctbd_mm.geometry.overlaps import build_shapes, compute_coverage_ratios
from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.images import load_image
from ctbd_mm.ocr.line_detection import detect_lines
from ctbd_mm.ocr.recognizer_network import FRAME_WIDTH, run_recognizer
from ctbd_mm.ocr.rectification import WORD_MARGINS, measure_text_size, rectify_crop
from ctbd_mm.ocr.script_classifier import DILATIONS, KERNEL_SIZE, WEIGHTS
from ctbd_mm.ocr.scripts import BUILT_IN, CLASSES, ICON, SCRIPTS, SPACE, UPSIDE_DOWN
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.script_lines import ScriptLineGenerator, find_fonts

# Relative frequencies of the rendered lines. Scripts that resemble Latin need the most.
SUBJECT_WEIGHTS = dict.fromkeys(SCRIPTS, 2) | {
    **dict.fromkeys(['Arabic', 'Devanagari', 'Hebrew', 'Thai', 'number'], 5),
    **dict.fromkeys(['Greek', 'Hangul', 'Vietnamese', ICON], 8),
    **dict.fromkeys(['CJK', 'currency'], 10),
    **dict.fromkeys(['Cyrillic', 'Latin'], 15),
}
# A real crop has no frame labels, only a set of allowed classes. The sets follow the classes.
LABEL_SETS = [[name] for name in CLASSES] + [
    [BUILT_IN, SPACE],
    [BUILT_IN, SPACE, UPSIDE_DOWN, ICON],
]
LEGIBLE, NO_OTHER_SCRIPT = len(CLASSES), len(CLASSES) + 1
Sample = tuple[np.ndarray, np.ndarray]  # (T, D) float16 features, (T,) indices in LABEL_SETS


class ScriptClassifier(nn.Module):
    """The network that `ctbd_mm.ocr.script_classifier.classify_frames` evaluates."""

    def __init__(self, feature_count: int, width: int = 96) -> None:
        super().__init__()
        self.input = nn.Linear(feature_count, width)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(width, width, KERNEL_SIZE, padding='same', dilation=d) for d in DILATIONS
        )
        self.output = nn.Linear(width, len(CLASSES))
        self.dropout = nn.Dropout1d(0.1)

    def forward(self, features: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Map (B, T, D) features and a (B, T) mask of valid frames to (B, T, C) logits."""
        hidden = self.input(features).relu().mT
        for convolution in self.convolutions:
            hidden = hidden + convolution(self.dropout(hidden) * mask[:, None]).relu()
        return self.output(self.dropout(hidden).mT)


def read_training_pages(path: Path) -> list[Page]:
    """Return the pages at odd indices. The others remain for choosing thresholds."""
    pages = read_annotations(path, require_images=True)[1::2]
    return [replace(page, image_path=str(path.parent / str(page.image_path))) for page in pages]


def extract_features(crop: np.ndarray) -> np.ndarray:
    return run_recognizer(crop).features.astype(np.float16)


def build_frame_sample(crop: np.ndarray, column_labels: np.ndarray) -> Sample:
    """Give each frame the label of its center pixel column."""
    features = extract_features(crop)
    return features, column_labels[FRAME_WIDTH // 2 :: FRAME_WIDTH][: len(features)].copy()


def build_crop_sample(crop: np.ndarray, label: int) -> Sample:
    """Give every frame the same label."""
    features = extract_features(crop)
    return features, np.full(len(features), label)


def simulate_scan(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return `crop` as on a faxed form: wavy, underlined or struck through, coarse and binary."""
    height, width = crop.shape[:2]
    gray = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    gray = cv2.normalize(gray, gray, 0, 255, cv2.NORM_MINMAX)
    gray = 255 - gray if np.median(gray) < 128 else gray
    shifts = random.normal(0, random.uniform(0, 2.5), (4, width // 16 + 2, 2)).astype(np.float32)
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    x, y = cv2.split(grid + cv2.resize(shifts, (width, height)))
    gray = cv2.remap(gray, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if random.random() < 0.6:
        row = int(height * random.choice([0.5, 0.8, 0.85, 0.92]))
        start = int(random.uniform(-1, 0.5) * width)
        cv2.line(gray, (start, row), (width, row + int(random.integers(-3, 4))), 0, 2)
    scale = random.uniform(0.3, 0.6)
    small = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    binary = 255 * (random.normal(small, 15) > random.uniform(120, 180)).astype(np.uint8)
    return cv2.cvtColor(cv2.resize(binary, (width, height)), cv2.COLOR_GRAY2RGB)


def generate_scan_samples(generator: ScriptLineGenerator, count: int) -> Iterator[Sample]:
    """Yield degraded lines. A third are in other scripts, or the damage itself would mean Latin."""
    random = np.random.default_rng(0)
    for subject in random.choice([*SCRIPTS, *['Latin'] * 40, *['number'] * 8], count).tolist():
        crop, labels = generator.generate_crop(subject)
        yield build_frame_sample(simulate_scan(crop, random), labels)


def generate_background_samples(pages: Sequence[Page]) -> Iterator[Sample]:
    """Yield random crops of each image, which a detector may mistake for text."""
    random = np.random.default_rng(0)
    for page in pages:
        image = load_image(str(page.image_path))
        ignored = build_shapes([page.polygons[index] for index in page.ignored.nonzero()[0]])
        corners = random.uniform(0, 0.8, (4, 2)) * page.extent
        sizes = random.uniform(14, 60, (4, 1)) * np.c_[random.uniform(1.2, 5, 4), np.ones(4)]
        quads = convert_boxes_to_quads(np.hstack([corners, corners + sizes]))
        for quad in quads[compute_coverage_ratios(build_shapes(quads), ignored) == 0]:
            yield build_crop_sample(rectify_crop(image, quad), NO_OTHER_SCRIPT)


def generate_rendered_samples(generator: ScriptLineGenerator, count: int) -> Iterator[Sample]:
    subjects = generator.random.choices([*SUBJECT_WEIGHTS], [*SUBJECT_WEIGHTS.values()], k=count)
    for subject in tqdm(subjects, 'rendered lines', disable=None):
        crop, labels = generator.generate_crop(subject)
        yield build_frame_sample(crop, labels)


def generate_real_samples(pages: Sequence[Page], max_crops: int = 8) -> Iterator[Sample]:
    """Yield up to `max_crops` labelled words and as many detected lines of each Latin page."""
    for page in tqdm(pages, 'real images', disable=None):
        image = load_image(str(page.image_path))
        words, ignored = (
            [p for p, flag in zip(page.polygons, page.ignored, strict=True) if flag == is_ignored]
            for is_ignored in (False, True)
        )
        crops = [rectify_crop(image, word, WORD_MARGINS) for word in words if len(word) % 2 == 0]
        labelled = [(crop, LEGIBLE) for crop in crops[:max_crops]]
        lines = detect_lines(image, 576 / max(image.shape))
        coverage = compute_coverage_ratios(build_shapes(lines), build_shapes(ignored))
        # Large ignored text is often in another script; small ignored text is only illegible.
        labelled += [
            (rectify_crop(image, line), NO_OTHER_SCRIPT)
            for line, ratio in zip(lines, coverage, strict=True)
            if ratio < 0.1 or measure_text_size(line)[1] < 15
        ][:max_crops]
        for crop, label in labelled:
            yield build_crop_sample(crop, label)


def train_classifier(
    samples: Sequence[Sample], epochs: int, initial_path: Path | None = None
) -> dict[str, np.ndarray]:
    """Return the trained weights, with the features' standardization folded into the input."""
    torch.manual_seed(0)
    subset = torch.from_numpy(np.concatenate([features for features, _ in samples[::10]])).float()
    mean, std = subset.mean(0), subset.std(0) + 1e-3
    allowed = torch.tensor([[name in names for name in CLASSES] for names in LABEL_SETS])
    by_length = sorted(samples, key=lambda sample: len(sample[1]))
    batches = [by_length[start : start + 24] for start in range(0, len(samples), 24)]
    model = ScriptClassifier(len(mean))
    if initial_path:
        initial = {
            name: torch.tensor(value).float() for name, value in load_file(initial_path).items()
        }
        initial['input.bias'] += initial['input.weight'] @ mean
        initial['input.weight'] *= std
        model.load_state_dict(initial)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.2, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, epochs * len(batches))
    for epoch in range(epochs):
        total = 0.0
        for index in torch.randperm(len(batches)):
            features, labels = (
                nn.utils.rnn.pad_sequence([*map(torch.from_numpy, arrays)], True, -1)
                for arrays in zip(*batches[index], strict=True)
            )
            mask = labels >= 0
            keep = (torch.rand(len(features), 1, len(mean)) > 0.15) / 0.85
            logits = model(features.float().sub_(mean).mul_(keep / std), mask)[mask]
            in_set = logits.masked_fill(~allowed[labels[mask]], -1e4)
            # Between a mean over frames and a mean over lines, so that short lines count.
            loss = (logits.logsumexp(1) - in_set.logsumexp(1)).sum() / mask.sum() ** 0.5 / 25
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            scheduler.step()
            total += loss.item()
        print(f'epoch {epoch + 1}: loss {total / len(batches):.4f}', flush=True)
    state = model.state_dict()
    state['input.weight'] /= std
    state['input.bias'] -= state['input.weight'] @ mean
    return {name: tensor.half().numpy() for name, tensor in state.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'annotations', type=Path, nargs='+', help='Latin images; those at odd indices are used'
    )
    parser.add_argument('--fonts', type=Path, nargs='+', default=[Path('/usr/share/fonts')])
    parser.add_argument('--locales', type=Path, default=Path('/usr/share/locale'))
    parser.add_argument('--lines', type=int, default=16_000, help='number of rendered lines')
    parser.add_argument('--epochs', type=int, default=9)
    parser.add_argument('--init', type=Path, help='weights to continue from')
    parser.add_argument('--seed', type=int, default=0, help='seed of the rendered lines')
    parser.add_argument('--out', type=Path, default=WEIGHTS)
    args = parser.parse_args()
    pages = [page for path in args.annotations for page in read_training_pages(path)]
    backgrounds = [load_image(str(page.image_path)) for page in pages[:60]]
    generator = ScriptLineGenerator(find_fonts(args.fonts), args.locales, backgrounds, args.seed)
    samples = [*generate_rendered_samples(generator, args.lines), *generate_real_samples(pages)]
    samples += [
        *generate_scan_samples(generator, args.lines // 8),
        *generate_background_samples(pages),
    ]
    save_file(train_classifier(samples, args.epochs, args.init), args.out)


if __name__ == '__main__':
    main()
