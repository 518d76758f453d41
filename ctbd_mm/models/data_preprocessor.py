"""Batching and normalization with no host-device synchronization."""

from typing import Any

import torch
from mmocr.models.textdet import TextDetDataPreprocessor
from mmocr.registry import MODELS

from ctbd_mm.ops.devices import copy_to_device


@MODELS.register_module()
class BlockDataPreprocessor(TextDetDataPreprocessor):
    """MMOCR's `TextDetDataPreprocessor`, with its arguments, for `DQDETR` and the linking heads.

    They read the ground truth on the host, so it stays there. MMOCR's class moves each tensor of
    each sample to the device with a blocking copy.
    """

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        images = data['inputs']
        shape = tuple(
            -(-max(image.shape[axis] for image in images) // self.pad_size_divisor)
            * self.pad_size_divisor
            for axis in (1, 2)
        )
        inputs = torch.empty(
            len(images), 3, *shape, device=self.device, memory_format=torch.channels_last
        ).fill_(self.pad_value)
        for image, padded in zip(images, inputs, strict=True):
            image = copy_to_device(image, self.device)
            image = image.flip(0) if self._channel_conversion else image
            image = (image - self.mean) / self.std if self._enable_normalize else image
            padded[:, : image.shape[1], : image.shape[2]] = image
        samples = data.get('data_samples')
        if samples is not None:
            samples = [sample.new() for sample in samples]
            for sample in samples:
                sample.set_metainfo({'batch_input_shape': shape})
        for augment in (training and self.batch_augments) or ():
            inputs, samples = augment(inputs, samples)
        return {'inputs': inputs, 'data_samples': samples}
