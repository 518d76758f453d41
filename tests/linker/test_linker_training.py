from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from mmocr.registry import MODELS
from safetensors.numpy import save_file

import ctbd_mm.models  # noqa: F401
from ctbd_mm import BlockLinker
from ctbd_mm.datasets.layouts import LoadLayout, PackLayout, VaryLayout
from ctbd_mm.engine.jobs import run_test, run_training
from ctbd_mm.engine.muon import MuonAdamW, orthogonalize_matrices
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.evaluation import score_chains, score_order
from ctbd_mm.io.annotations import LabelledImage, Unit, write_annotations
from ctbd_mm.linker.model.quantization import quantize_weights
from ctbd_mm.linker.model.weights import PREFIX, convert_to_weights, load_linker
from ctbd_mm.linker.signs.network import get_sign_shapes
from ctbd_mm.models.linker.loss import UPRIGHT_WEIGHT
from ctbd_mm.models.linker.network import SignNetwork, TorchNetwork
from ctbd_mm.synthesis.layouts import generate_layout

CONFIGS = Path(__file__).parents[2] / 'configs'


def generate_single_block_list(seed):
    """A list labelled as one block, which the shipped linker would cut into its items."""
    layout = generate_layout('list', seed)
    layout.chains = [np.concatenate(layout.chains).tolist()]
    return layout


def write_dataset(directory, generate, page_order=False):
    for name, seeds in ('train.json', range(24)), ('val.json', range(100, 112)):
        pages = [
            LabelledImage.from_blocks(
                f'{seed}.png',
                100,
                100,
                [
                    [Unit(layout.polygons[i], layout.texts[i]) for i in chain]
                    for chain in layout.chains
                ],
                page_order=page_order,
            )
            for seed, layout in zip(seeds, map(generate, seeds), strict=True)
        ]
        write_annotations(
            directory / name, [*pages, LabelledImage.from_blocks('empty.png', 9, 9, [])]
        )


def score_linker(linker, generate):
    return score_chains(
        (layout.chains, [block.indices for block in linker(layout.polygons, layout.texts)])
        for layout in map(generate, range(100, 112))
    )


def build_config(directory, steps, **options):
    options |= {
        'param_scheduler.0.end': 2,
        'train_cfg.max_iters': steps,
        'train_cfg.val_interval': steps,
        'log_level': 'ERROR',
    }
    return load_config(
        CONFIGS / 'linker_finetune.py',
        data_root=directory,
        work_dir=directory / 'run',
        cfg_options=options,
    )


def test_fine_tuning_learns_new_convention(tmp_path):
    write_dataset(tmp_path, generate_single_block_list)
    run_training(build_config(tmp_path, 40))
    exported = tmp_path / 'run' / 'linker.safetensors'
    after = score_linker(BlockLinker(exported), generate_single_block_list)['block_F1']
    assert score_linker(BlockLinker(), generate_single_block_list)['block_F1'] < 20 < 80 < after
    assert (
        score_linker(BlockLinker(tmp_path / 'run' / 'iter_40.pth'), generate_single_block_list)[
            'block_F1'
        ]
        == after
    )
    assert run_test(build_config(tmp_path, 40), exported)['block/block_F1'] == pytest.approx(after)


def generate_column_order(seed):
    """A receipt whose prices are read after everything else."""
    layout = generate_layout('receipt', seed)
    layout.chains.sort(key=lambda chain: layout.texts[chain[0]][-3:-2] == '.')
    return layout


def test_fine_tuning_learns_order_only_from_ordered_pages(tmp_path):
    def steps(linker):
        return score_order(
            (layout.chains, [block.indices for block in linker(layout.polygons, layout.texts)])
            for layout in map(generate_column_order, range(100, 112))
        )['order_steps']

    write_dataset(tmp_path, generate_column_order, page_order=True)
    run_training(build_config(tmp_path, 100))
    exported = tmp_path / 'run' / 'linker.safetensors'
    assert steps(BlockLinker()) < 50 and steps(BlockLinker(exported)) > 75

    unmarked = tmp_path / 'unmarked'
    unmarked.mkdir()
    write_dataset(unmarked, generate_column_order)
    run_training(build_config(unmarked, 2))
    before, after = load_linker(), load_linker(unmarked / 'run' / 'iter_2.pth')
    changed = {name.startswith('order.') for name in before if (before[name] != after[name]).any()}
    assert changed == {False}


def test_fine_tuning_keeps_initial_weights_when_worse(tmp_path):
    (tmp_path / 'run').mkdir()
    (tmp_path / 'run' / 'linker.safetensors').write_bytes(b'earlier weights')
    write_dataset(tmp_path, lambda seed: generate_layout('list', seed))
    run_training(build_config(tmp_path, 3, **{'optim_wrapper.optimizer.lr': 3.0}))
    np.testing.assert_equal(load_linker(tmp_path / 'run' / 'linker.safetensors'), load_linker())
    (kept,) = (tmp_path / 'run').glob('linker_before_*.safetensors')
    assert kept.read_bytes() == b'earlier weights'


def test_recipe_learns_from_random_weights(tmp_path):
    def columns(seed):
        return generate_layout('columns', seed)

    write_dataset(tmp_path, columns)
    cfg = load_config(CONFIGS / 'linker_train.py', data_root=tmp_path, work_dir=tmp_path / 'run')
    photos, generated, *_ = cfg.train_dataloader.dataset.datasets
    scenes = photos.dataset
    scenes.indices = cfg.val_dataloader.dataset.indices = None
    generated.kinds = {'columns': 100}
    cfg.train_dataloader.dataset.datasets, cfg.train_dataloader.batch_size = [scenes, generated], 4
    cfg.model.link_head.update(node_widths=(32, 32), edge_widths=(32, 32), rounds=(2, 2))
    cfg.optim_wrapper.optimizer.lr, cfg.param_scheduler, cfg.log_level = 1e-2, None, 'ERROR'
    cfg.load_from = None
    cfg.train_cfg.max_iters = cfg.train_cfg.val_interval = 100
    run_training(cfg)
    assert (
        score_linker(BlockLinker(tmp_path / 'run' / 'linker.safetensors'), columns)['link_F1'] > 80
    )


def build_small_model(**options):
    torch.manual_seed(0)
    np.random.seed(0)
    sizes = dict(node_widths=(32, 32), edge_widths=(16, 16), rounds=(2, 2))
    head = dict(type='LinkerHead', checkpoint=None, learns='blocks', **sizes, **options)
    return MODELS.build(dict(type='ContextualBlockDetector', link_head=head))


def generate_samples(kind, seeds, **rates):
    vary = VaryLayout(sideways_rate=0, no_text_rate=0, **rates)
    pages = (vary({'img_path': '', 'layout': generate_layout(kind, seed)}) for seed in seeds)
    return [PackLayout()(page)['data_samples'] for page in pages]


def test_upside_down_page_has_orientation_loss_only():
    losses = build_small_model().loss(
        None, generate_samples('panels', range(3), upside_down_rate=1)
    )
    assert losses['loss_units'] == losses['loss_runs'] == 0 < losses['loss_upright']


def test_orientation_is_learned_from_random_weights():
    model = build_small_model()
    optimizer = MuonAdamW(model.parameters(), lr=1e-2)
    for step in range(120):
        pages = generate_samples('bubbles', range(8 * step, 8 * step + 8), upside_down_rate=0.5)
        optimizer.zero_grad()
        sum(model.loss(None, pages).values()).backward()
        optimizer.step()
    unseen = generate_samples('bubbles', range(5000, 5060), upside_down_rate=0.5)
    assert model.loss(None, unseen)['loss_upright'] < UPRIGHT_WEIGHT * np.log(2) * 0.6


def test_consistency_loss_is_zero_without_jitter(monkeypatch):
    model, pages = build_small_model(steadiness=1), generate_samples('form', range(2))
    monkeypatch.setattr('ctbd_mm.linker.model.stages.TRAINING_THRESHOLD_RANGE', (0.9, 0.9))
    assert model.loss(None, pages)['loss_steadiness'] > 0
    monkeypatch.setattr('ctbd_mm.models.heads.linker_head.JITTER_RATIO', 0)
    assert model.loss(None, pages)['loss_steadiness'] == 0


@pytest.mark.parametrize('shape', [(2, 16, 40), (2, 40, 16)])
def test_orthogonalize_matrices_approximates_polar_factor(shape):
    gradients = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(
        0.1, 3, shape[2]
    )
    left, _, right = torch.linalg.svd(gradients, full_matrices=False)
    assert (
        torch.linalg.matrix_norm(orthogonalize_matrices(gradients) - left @ right, 2).max() < 0.35
    )


def test_load_layout_drops_units_without_block_labels():
    page = generate_layout('list', 0)
    for has_blocks, count in (True, len(page.texts)), (False, 0):
        results = {'labels': replace(page, has_blocks=has_blocks), 'img_path': '', 'sample_idx': 0}
        assert len(LoadLayout()(results)['layout'].texts) == count


def test_fine_tuning_trains_sign_network_and_freezes_its_encoder(tmp_path):
    torch.manual_seed(0)
    sizes = (16, 16), (8, 16), (1, 1)
    encoder = TorchNetwork(get_sign_shapes(*sizes, (3, 8, 32, 1))).state_dict()
    vocabulary = np.frombuffer(b'[UNK] [CLS] [MASK]', np.uint8)
    sign = SignNetwork(convert_to_weights(encoder, '') | {'vocabulary': vocabulary}, *sizes)
    weights = {name: x for name, x in load_linker().items() if not name.startswith('sign.')}
    weights |= quantize_weights(convert_to_weights(sign.state_dict(prefix='sign.'), ''))
    weights['format_version'] = np.array(3)
    initial = tmp_path / 'initial.safetensors'
    save_file({PREFIX + name: array for name, array in weights.items()}, initial)

    write_dataset(tmp_path, lambda seed: generate_layout('corpus_sign', seed))
    run_training(build_config(tmp_path, 3, **{'model.link_head.checkpoint': str(initial)}))
    before, after = load_linker(initial), load_linker(tmp_path / 'run' / 'iter_3.pth')
    changed = [name for name in before if (before[name] != after[name]).any()]
    assert 'sign.words_out.weight' in changed and not any('.encoder.' in name for name in changed)
    expected = score_linker(BlockLinker(initial), lambda seed: generate_layout('corpus_sign', seed))
    actual = run_test(build_config(tmp_path, 3), initial)
    assert actual['block/link_F1'] == pytest.approx(expected['link_F1'], abs=1)
