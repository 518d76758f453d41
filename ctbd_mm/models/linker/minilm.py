"""Convert the first layers of MiniLM to the sign network's encoder."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from ctbd_mm.linker.model.weights import Weights
from ctbd_mm.linker.signs.subwords import MAX_POSITIONS, SPECIAL_TOKENS

REPOSITORY = 'sentence-transformers/all-MiniLM-L6-v2'
_LAYER_NAMES = {
    'mix': 'attention.output.dense',
    'norm1': 'attention.output.LayerNorm',
    'expand': 'intermediate.dense',
    'reduce': 'output.dense',
    'norm2': 'output.LayerNorm',
}


def convert_minilm(directory: Path, layer_count: int, embedding_width: int) -> Weights:
    """Return the `encoder.*` weights and the `vocabulary`, which keeps the ASCII word pieces.

    Args:
        directory: Holds a BERT model's `model.safetensors` and `vocab.txt`.
        layer_count: The number of layers to keep.
        embedding_width: The number of principal components of the word embeddings to keep.
    """
    source = load_file(directory / 'model.safetensors')
    pieces = (directory / 'vocab.txt').read_text('utf-8').splitlines()
    kept = [pieces.index(token) for token in SPECIAL_TOKENS]
    kept += [
        i for i, piece in enumerate(pieces) if piece.isascii() and piece[0] + piece[-1] != '[]'
    ]
    table = source['embeddings.word_embeddings.weight'][kept]
    mean = table.mean(0)
    components = np.linalg.eigh(np.cov(table.T))[1][:, : -embedding_width - 1 : -1].astype('f4')
    weights = {
        'vocabulary': np.frombuffer(' '.join(pieces[i] for i in kept).encode(), np.uint8),
        'encoder.words': (table - mean) @ components,
        'encoder.project.weight': components,
        'encoder.project.bias': mean + source['embeddings.token_type_embeddings.weight'][0],
        'encoder.positions': source['embeddings.position_embeddings.weight'][:MAX_POSITIONS],
    }
    for leaf in 'weight', 'bias':
        weights[f'encoder.norm.{leaf}'] = source[f'embeddings.LayerNorm.{leaf}']
        for index in range(layer_count):
            old, new = f'encoder.layer.{index}', f'encoder.layers.{index}'
            weights[f'{new}.qkv.{leaf}'] = np.concatenate(
                [
                    source[f'{old}.attention.self.{part}.{leaf}']
                    for part in ('query', 'key', 'value')
                ]
            )
            for new_name, old_name in _LAYER_NAMES.items():
                weights[f'{new}.{new_name}.{leaf}'] = source[f'{old}.{old_name}.{leaf}']
    return weights
