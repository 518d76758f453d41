import torch
from torch.utils.data import DataLoader

from ctbd_mm.engine import collate_blocks


def test_worker_sends_labels_by_value_and_images_in_shared_memory():
    item = {'inputs': torch.rand(3, 128, 128), 'labels': torch.tensor([True, False])}
    (batch,) = DataLoader([item, item], batch_size=2, num_workers=1, collate_fn=collate_blocks)
    expected = {'inputs': item['inputs'].expand(2, -1, -1, -1), 'labels': [item['labels']] * 2}
    torch.testing.assert_close(batch, expected)
    assert batch['inputs'][0].is_shared() and not batch['labels'][0].is_shared()
