"""Classify signs' text as address, phone number or name, with and without blocks.

This is the experiment of the CUTE paper's Table 9, with scikit-learn's classifiers. Each labelled
unit is scored once, by the class that is predicted for itself or for the block that holds it.
"""

import argparse
import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.naive_bayes import ComplementNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from ctbd_mm import BlockLinker
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.packing import Chains
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.files import read_json
from ctbd_mm.structures.page import Page

# Model-labelled lines of ReCTS. They are listed by digest, as the text is not ours to pass on.
SIGN_CLASSES = Path(__file__).with_name('sign_classes.json')
CLASSIFIERS = {
    'Naive Bayes': ComplementNB(),
    'Logistic regression': LogisticRegression(C=10, class_weight='balanced'),
    'Linear SVM': LinearSVC(class_weight='balanced', random_state=0),
    'MLP': MLPClassifier(32, solver='lbfgs', alpha=0.1, max_iter=1000, random_state=0),
}


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def join_texts(page: Page, chain: Iterable[int]) -> str:
    return ''.join(page.texts[index] for index in chain)


def find_labelled_blocks(page: Page, classes: dict[str, str]) -> list[tuple[list[int], str]]:
    """Return the page's ground-truth blocks that have a class, each with that class."""
    texts = (join_texts(page, chain) for chain in page.chains)
    names = (classes.get(text) or classes.get(compute_digest(text)) for text in texts)
    return [(chain, name) for chain, name in zip(page.chains, names, strict=True) if name]


def build_unit_examples(
    pages: list[Page], groupings: list[Chains], classes: dict[str, str]
) -> list[tuple[str, str]]:
    """Return, for each unit that has a class, the text of its group and that class."""
    examples = []
    for page, groups in zip(pages, groupings, strict=True):
        texts = {index: join_texts(page, group) for group in groups for index in group}
        examples += [
            (texts[i], name) for chain, name in find_labelled_blocks(page, classes) for i in chain
        ]
    return examples


def score_classifier(
    classifier: Any, train: list[tuple[str, str]], test: list[tuple[str, str]]
) -> str:
    """Return the accuracy and the macro F1, in percent."""
    model = make_pipeline(TfidfVectorizer(analyzer='char', ngram_range=(1, 2)), classifier)
    texts, labels = zip(*test, strict=True)
    predicted = model.fit(*zip(*train, strict=True)).predict(texts)
    macro_f1 = f1_score(labels, predicted, average='macro')
    return f'{100 * accuracy_score(labels, predicted):.1f} / {100 * macro_f1:.1f}'


def read_classes(path: Path) -> dict[str, str]:
    listed = read_json(path)
    if not isinstance(listed, dict) or not all(isinstance(v, list) for v in listed.values()):
        raise InputError(f'{path}: expected an object that gives each class a list of texts')
    return {str(text): name for name, texts in listed.items() for text in texts}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('--data-root', type=Path, default=Path('data/chinese_signs'))
    add(
        '--classes',
        type=Path,
        default=SIGN_CLASSES,
        help="JSON: each class's blocks, as their units' texts joined with no spaces "
        '(default: model-labelled lines of ReCTS)',
    )
    add('--weights', type=Path, help='a fine-tuned linker, instead of the bundled one')
    args = parser.parse_args(argv)

    classes = read_classes(args.classes)
    train, val = (
        [
            page
            for page in read_annotations(args.data_root / name)
            if find_labelled_blocks(page, classes)
        ]
        for name in ('train.json', 'val.json')
    )
    blocks = [
        (join_texts(p, chain), name)
        for p in train
        for chain, name in find_labelled_blocks(p, classes)
    ]
    if not val or len({name for _, name in blocks}) < 2:
        raise InputError(f'{args.classes}: too few of its texts are blocks of {args.data_root}')

    def build_single_unit_examples(pages: list[Page]) -> list[tuple[str, str]]:
        return build_unit_examples(
            pages, [[[i] for i in range(len(p.texts))] for p in pages], classes
        )

    linker = BlockLinker(args.weights)
    linked = [[block.indices for block in linker(page.polygons, page.texts)] for page in val]
    rows = {
        'Each unit alone': (build_single_unit_examples(train), build_single_unit_examples(val)),
        "The linker's blocks": (blocks, build_unit_examples(val, linked, classes)),
        'The true blocks': (
            blocks,
            build_unit_examples(val, [page.chains for page in val], classes),
        ),
    }
    print(f'| Accuracy / macro F1 | {" | ".join(CLASSIFIERS)} |')
    print('| --- ' * (len(CLASSIFIERS) + 1) + '|')
    for row, parts in rows.items():
        scores = (score_classifier(model, *parts) for model in CLASSIFIERS.values())
        print(f'| {row} | {" | ".join(scores)} |')
    tested = [name for page in val for _, name in find_labelled_blocks(page, classes)]
    counts = ', '.join(f'{tested.count(name)} {name}' for name in sorted(set(tested)))
    unit_count = len(build_single_unit_examples(val))
    print(f'\n{len(blocks)} training blocks. Tested on {unit_count} units of: {counts}.')
    if args.classes == SIGN_CLASSES:
        print('The classes are model-labelled.')


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(f'error: {error}')
