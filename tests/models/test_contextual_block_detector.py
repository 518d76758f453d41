import numpy as np
import pytest
import torch
from mmocr.registry import MODELS
from tiny_models import (
    build_tiny_model,
    compute_losses,
    get_given_chains,
    make_grid,
    make_quad,
    make_two_lines,
    pack_image,
    predict_instances,
)

from ctbd_mm.errors import InputError
from ctbd_mm.io.images import save_image
from ctbd_mm.models import ContextualBlockDetector, LinkHead, LinkPrediction, Units
from ctbd_mm.models.matching import build_link_targets
from ctbd_mm.structures.decoder import LinkScores


@MODELS.register_module()
class RightwardHead(LinkHead):
    """Links each unit to the next one in its row, calls `reject` units false, and takes notes."""

    def __init__(self, max_units=None, reject=0):
        super().__init__()
        self.max_units, self.reject, self.seen = max_units, reject, []

    def loss(self, batch, targets):
        self.seen += batch.units
        return {}

    def predict(self, batch):
        self.seen += batch.units
        return [self._link(units.boxes) for units in batch.units]

    def _link(self, boxes):
        ahead = boxes[None, :, 0] - boxes[:, None, 0]
        scores = np.where((ahead > 0) & (boxes[None, :, 1] == boxes[:, None, 1]), -ahead, -1e4)
        np.fill_diagonal(scores, -1e3)
        return LinkPrediction(LinkScores.from_dense(scores), np.arange(len(boxes)) >= self.reject)


def build_rightward_model(options=None, **arguments):
    head = dict(_delete_=True, type='RightwardHead', **arguments)
    return build_tiny_model(
        {'link_head': head, 'detector.head.score_threshold': 0, **(options or {})}
    )


def test_build_link_targets_matches_detections_one_to_one():
    a, b, c, d = (make_quad(x, 0, x + 10, 10) for x in (0, 12, 24, 36))
    sample = pack_image([[a, b, c, d]], ignored=[make_quad(0, 30, 40, 60)])['data_samples']
    near_copy_of_b, outlier, on_ignored = b + 1, make_quad(50, 0, 60, 20), make_quad(5, 35, 15, 45)
    result = [d, near_copy_of_b, b, outlier, a + 0.5, on_ignored]  # c was missed
    targets = build_link_targets(Units(result, np.ones(6)), sample)
    assert targets.successors.tolist() == [0, -1, -1, -1, 2, -1]
    assert targets.is_text.tolist() == [1, 0, 1, 0, 1, -1]


def test_predict_returns_given_units_in_reading_order_and_original_pixels():
    lower, upper = [make_quad(0, 40, 9, 50), make_quad(12, 40, 20, 50)], [make_quad(3, 4, 9, 9)]
    image = pack_image([lower, upper], ignored=[make_quad(30, 4, 40, 9)])
    image['data_samples'].set_metainfo({'scale_factor': (2.0, 0.5)})
    model = build_rightward_model({'given_units': True}, reject=3)
    (instances,) = predict_instances(model, image)
    assert get_given_chains(instances) == [[2], [0, 1]]
    assert instances.block_ids.tolist() == [0, 1, 1]
    np.testing.assert_allclose(np.reshape(instances.polygons, (3, 4, 2)), upper + lower)
    assert [6, 2, 18, 4.5] in model.link_head.seen[0].boxes.tolist()


def test_head_receives_shuffled_units():
    model, image = build_rightward_model({'given_units': True}), make_grid(2, 6)
    for _ in range(2):
        compute_losses(model, image)
        (instances,) = predict_instances(model, image)
    train_1, test_1, train_2, test_2 = (u.gt_indices.tolist() for u in model.link_head.seen)
    assert len({tuple(order) for order in (train_1, train_2, test_1, range(12))}) == 4
    assert test_1 == test_2
    assert get_given_chains(instances) == [list(range(6)), list(range(6, 12))]


def test_max_units_keeps_best_detections_and_rejects_excess_given_units():
    (everything,) = predict_instances(build_rightward_model(), make_two_lines())
    (best,) = predict_instances(build_rightward_model(max_units=2), make_two_lines())
    assert sorted(best.scores.tolist()) == sorted(everything.scores.tolist())[-2:]
    with pytest.raises(InputError, match=r'page.png: 3 given units.*max_units is 2'):
        predict_instances(
            build_rightward_model({'given_units': True}, max_units=2), make_two_lines()
        )


def test_predict_drops_detections_that_head_rejects():
    (instances,) = predict_instances(
        build_rightward_model(max_units=10, reject=4), make_two_lines()
    )
    assert len(instances) == 6


def test_head_that_needs_features_without_detector_raises():
    with pytest.raises(InputError, match='detector is None'):
        build_tiny_model({'detector': None})


@pytest.fixture(scope='module')
def first_stage(tmp_path_factory):
    path = tmp_path_factory.mktemp('first_stage') / 'detector.pth'
    torch.save({'state_dict': build_tiny_model({'link_head': None}, seed=1).state_dict()}, path)
    return str(path)


def build_second_stage(checkpoint, **options):
    options = {'detector_checkpoint': checkpoint, 'detector.head.score_threshold': 0, **options}
    model = build_tiny_model(options)
    model.init_weights()
    return model


def test_detector_without_checkpoint_is_not_frozen():
    model = build_tiny_model({'freeze_detector': True, 'true_unit_rate': 1})
    assert {'loss_giou', 'loss_relation'} <= compute_losses(model, make_two_lines()).keys()
    assert model.detector.backbone.conv1.weight.requires_grad


def test_loaded_detector_is_frozen(first_stage):
    model = build_second_stage(first_stage, true_unit_rate=1)
    result = compute_losses(model, make_two_lines())
    sum(result.values()).backward()
    assert result.keys() == {'loss_relation', 'loss_edge'}
    assert all(weight.grad is None for weight in model.detector.parameters())
    for key, value in torch.load(first_stage)['state_dict'].items():
        assert torch.equal(model.state_dict()[key], value), key


def test_mismatched_detector_checkpoint_raises(first_stage):
    with pytest.raises(InputError, match=r'decoder\.layers\.2'):
        build_second_stage(first_stage, **{'detector.head.num_layers': 3})


def count_backbone_runs(model):
    runs = []
    model.detector.backbone.register_forward_hook(lambda *_: runs.append(1))
    return runs


@pytest.mark.parametrize('true_unit_rate', [0, 1])
def test_cache_gives_same_loss_without_running_detector(first_stage, true_unit_rate):
    plain, cached = (
        build_second_stage(first_stage, true_unit_rate=true_unit_rate, cache_gigabytes=size)
        for size in (0, 1)
    )
    runs, images = count_backbone_runs(cached), (make_two_lines(), make_grid(16, 8))
    for image in images:  # On a flat image, rounding would break ties among the proposals.
        image['inputs'].random_()
    expected = compute_losses(plain, *images)
    for _ in range(2):
        torch.testing.assert_close(compute_losses(cached, *images), expected, atol=1e-3, rtol=1e-3)
    assert len(runs) == 2


def test_cache_key_depends_on_pixels_and_labels_not_padding(first_stage):
    model = build_second_stage(first_stage, true_unit_rate=1, cache_gigabytes=1)
    runs = count_backbone_runs(model)
    compute_losses(model, make_two_lines())
    compute_losses(model, make_two_lines(), make_two_lines(size=(128, 96)))
    assert len(runs) == 2
    recolored, relabelled = make_two_lines(), make_two_lines()
    recolored['inputs'][0, 0, 0] = 9
    relabelled['data_samples'].gt_instances.polygons[0] += 1
    compute_losses(model, recolored, relabelled)
    assert len(runs) == 4


def drop_pixels(image, directory):
    """The same image as a pipeline gives it that leaves the pixels in their file."""
    save_image(directory / 'page.png', image['inputs'].flip(0).permute(1, 2, 0).numpy())
    sample = image['data_samples'].new()
    sample.set_metainfo({'img_path': str(directory / 'page.png')})
    return {'inputs': image['inputs'][:, :0, :0], 'data_samples': sample}


@pytest.mark.parametrize('given', [False, True])
def test_cache_directory_is_shared_only_by_same_detector(first_stage, tmp_path, given):
    options = dict(given_units=given, true_unit_rate=0, cache_gigabytes=1, cache_dir=str(tmp_path))
    models = [build_second_stage(first_stage, **options) for _ in range(3)]
    models[2].detector.backbone.conv1.weight[0] += 1
    runs, image = list(map(count_backbone_runs, models)), make_two_lines()
    image['inputs'].random_()
    result = [predict_instances(model, drop_pixels(image, tmp_path))[0] for model in models]
    compute_losses(models[1], drop_pixels(image, tmp_path))
    assert list(map(len, runs)) == [1, 0, 1] and not models[0].cache.store.records
    (expected,) = predict_instances(models[0], image)
    np.testing.assert_allclose(result[1].polygons, expected.polygons, atol=1e-3)
    image['inputs'][0, 0, 0] += 1
    predict_instances(models[1], drop_pixels(image, tmp_path))
    assert len(runs[1]) == 1


def test_missing_pixels_raise(first_stage, tmp_path):
    image = drop_pixels(make_two_lines(), tmp_path)
    with pytest.raises(InputError, match='start the pipeline with LoadBlockImage'):
        compute_losses(build_tiny_model(), image)
    image['data_samples'].set_metainfo({'img_shape': (40, 64)})
    with pytest.raises(InputError, match='crops or rotates'):
        compute_losses(build_second_stage(first_stage, cache_gigabytes=1), image)


def test_detector_checkpoint_directory_loads_last_checkpoint(tmp_path):
    for step in 9, 10:
        torch.save(
            {'state_dict': build_tiny_model(seed=step).state_dict()}, tmp_path / f'iter_{step}.pth'
        )
    loaded = build_second_stage(str(tmp_path)).detector
    torch.testing.assert_close(loaded.state_dict(), build_tiny_model(seed=10).detector.state_dict())


def test_full_cache_recomputes(first_stage):
    model = build_second_stage(first_stage, true_unit_rate=1, cache_gigabytes=1e-9)
    runs = count_backbone_runs(model)
    compute_losses(model, make_two_lines(), make_two_lines())
    assert len(runs) == 2


def test_unknown_decoder_raises_at_construction():
    with pytest.raises(InputError, match="unknown decoder 'greedy'"):
        ContextualBlockDetector(link_head=dict(type='MeanShiftHead'), decoder='greedy')


def mark_without_blocks(image):
    image['data_samples'].set_metainfo({'has_blocks': False})
    return image


def test_image_without_blocks_trains_only_the_detector():
    model = build_tiny_model({'true_unit_rate': 1, 'detector.head.score_threshold': 0})
    sum(compute_losses(model, mark_without_blocks(make_two_lines())).values()).backward()
    assert not any(weight.grad.any() for weight in model.link_head.parameters())
    assert model.detector.backbone.conv1.weight.grad.any()


def test_image_without_blocks_leaves_link_losses_of_mixed_batch_unchanged(first_stage):
    model = build_second_stage(first_stage, true_unit_rate=1)
    mixed = compute_losses(model, mark_without_blocks(make_grid(16, 8)), make_two_lines())
    torch.testing.assert_close(mixed, compute_losses(model, make_two_lines()), atol=1e-3, rtol=1e-3)
