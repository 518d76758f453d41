"""Typeset random documents with role labels, as training data for configs/roles_train.py."""

import argparse
from pathlib import Path

from ctbd_mm.synthesis.documents import generate_documents


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('output_directory', type=Path)
    parser.add_argument('--count', type=int, default=800, help='number of documents')
    parser.add_argument('--seed', type=int, default=0, help='seed of the first document')
    args = parser.parse_args()
    try:
        generate_documents(args.output_directory, range(args.seed, args.seed + args.count))
    except FileExistsError as error:
        parser.error(f'{error.filename} exists')


if __name__ == '__main__':
    main()
