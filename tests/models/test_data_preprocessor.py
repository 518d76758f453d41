import pytest
import torch
from mmocr.models.textdet import TextDetDataPreprocessor
from tiny_models import collate_images, make_grid, make_two_lines

from ctbd_mm.models import BlockDataPreprocessor


@pytest.mark.parametrize(
    'options',
    [{}, dict(mean=[1, 2, 3], std=[4, 5, 6], bgr_to_rgb=True, pad_size_divisor=32, pad_value=7)],
)
def test_preprocessor_matches_mmocr(options):
    images = [make_two_lines((70, 64)), make_grid(20, 4)]
    for image in images:
        image['inputs'].random_(256, generator=torch.manual_seed(0))
    result = BlockDataPreprocessor(**options)(collate_images(*images))
    expected = TextDetDataPreprocessor(**options)(collate_images(*images))
    torch.testing.assert_close(result['inputs'], expected['inputs'], rtol=0, atol=0)
    assert [sample.batch_input_shape for sample in result['data_samples']] == [
        sample.batch_input_shape for sample in expected['data_samples']
    ]
