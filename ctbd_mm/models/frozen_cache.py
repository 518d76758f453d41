"""Cache a frozen detector's output, so that later epochs train only the linking head."""

import hashlib
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import torch
from mmengine.logging import print_log
from mmocr.structures import TextDetDataSample
from safetensors.torch import load_file, save
from torch import Tensor

from ctbd_mm.datasets.transforms import LoadBlockImage, PackBlockInputs, ResizeBlocks
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import write_atomic
from ctbd_mm.models.detectors.base import Samples, UnitSource
from ctbd_mm.models.units import Units
from ctbd_mm.ops.devices import copy_to_device

# Images are cut from their batch at a multiple of the coarsest stride, so that maps line up.
COARSEST_STRIDE = 32
Record = dict[str, Tensor]


class _Store:
    """Named records in memory, or in files that processes and later runs share."""

    def __init__(self, gigabytes: float, directory: str | None) -> None:
        self.bytes_left = gigabytes * 2**30
        self.directory = None if directory is None else Path(directory).expanduser()
        self.records: dict[str, Record] = {}

    def get(self, name: str) -> Record | None:
        if self.directory is None:
            return self.records.get(name)
        path = self.directory / f'{name}.safetensors'
        return load_file(path) if path.is_file() else None

    def put(self, name: str, record: Record) -> Record:
        """Keep the record if there is room, and return it as `get` would."""
        record = {key: value.cpu().contiguous() for key, value in record.items()}
        size = sum(value.nbytes for value in record.values())
        if 0 <= self.bytes_left < size:
            message = 'model.cache_gigabytes is used up: further images are recomputed each time'
            print_log(message, 'current', logging.WARNING)
        self.bytes_left -= size
        if self.bytes_left >= 0 and self.directory is None:
            self.records[name] = record
        elif self.bytes_left >= 0 and self.directory is not None:
            write_atomic(self.directory / f'{name}.safetensors', save(record))
        return record


class FrozenCache:
    """Per-image detector output, up to a size limit.

    The key is a digest of the detector, the image and any given units, so an entry is never stale.
    An image that random augmentation changes on each pass always misses, and is recomputed.
    Where the pipeline loads no pixels, the image's file is read only on a miss.

    Args:
        detector: The frozen detector.
        preprocess: The model's data preprocessor, for images that are read on a miss.
        settings: Whatever besides its weights decides the detector's output.
        gigabytes: The size limit per process, in GiB.
        directory: Keep the entries in files there, instead of in memory.
    """

    def __init__(
        self,
        detector: UnitSource,
        preprocess: Callable[[dict], Any],
        settings: str,
        gigabytes: float,
        directory: str | None = None,
    ) -> None:
        self.detector, self.preprocess, self.settings = detector, preprocess, settings
        self.store = _Store(gigabytes, directory)
        self.filling_seconds = 0.0  # CPU time spent on cache misses

    def __call__(
        self, inputs: Tensor, samples: Samples, given: Sequence[Units | None]
    ) -> tuple[list[Tensor], list[Units]]:
        """Return the link features, and per image its `given` units embedded, or its detections."""
        shapes = np.array([_compute_input_shape(sample) for sample in samples])
        batch_shape = tuple(inputs.shape[2:] if inputs.numel() else shapes.max(0).tolist())
        maps, units = [], []
        for image, sample, gt in zip(inputs, samples, given, strict=True):
            features, record = self._load_records(image, sample, gt)
            maps.append([features[str(level)] for level in range(len(features))])
            units.append(_decode_units(record, gt, inputs.device))
            sample.set_metainfo({'batch_input_shape': batch_shape})
        levels = [_stack_maps(level, batch_shape / shapes) for level in zip(*maps, strict=True)]
        return [copy_to_device(level, inputs.device).permute(0, 3, 1, 2) for level in levels], units

    @cached_property
    def _detector_digest(self) -> str:
        weights = self.detector.state_dict().values()
        return _compute_digest(self.settings, *(weight.float().cpu().numpy() for weight in weights))

    def _load_records(
        self, image: Tensor, sample: TextDetDataSample, gt: Units | None
    ) -> tuple[Record, Record]:
        height, width = shape = _compute_input_shape(sample)
        image = image[None, :, :height, :width]
        if image.numel():
            source: Any = image.cpu().numpy()
        else:
            source = np.fromfile(_get_image_path(sample), np.uint8)
        half = torch.is_autocast_enabled(image.device.type)
        name = _compute_digest(repr((self._detector_digest, half, tuple(sample.img_shape))), source)
        units_name = f'{name}-found' if gt is None else _compute_digest(name, *gt.polygons)
        features, units = self.store.get(name), self.store.get(units_name)
        if features is not None and units is not None:
            return features, units

        start = process_time()
        if not image.numel():
            image = self.preprocess({'inputs': [_load_image_tensor(sample)]})['inputs']
            shape = image.shape[2], image.shape[3]
        alone = [sample.new(metainfo={**sample.metainfo, 'batch_input_shape': shape})]
        with torch.no_grad():
            maps = self.detector.extract_features(image.contiguous(), alone)
            if gt is None:
                units = _encode_units(self.detector.detect(maps, alone)[0])
            else:
                units = _encode_units(self.detector.embed(maps, alone, [gt])[0])
        if features is None:
            # Channels go last, which is how attention reads them.
            levels = enumerate(self.detector.select_link_features(maps))
            features = self.store.put(name, {str(i): m[0].permute(1, 2, 0) for i, m in levels})
        units = self.store.put(units_name, units)
        self.filling_seconds += process_time() - start
        return features, units


def _compute_digest(text: str, *arrays: np.ndarray) -> str:
    digest = hashlib.sha256(repr((text, [array.shape for array in arrays])).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _compute_input_shape(sample: TextDetDataSample) -> tuple[int, int]:
    height, width = (math.ceil(n / COARSEST_STRIDE) * COARSEST_STRIDE for n in sample.img_shape)
    return height, width


def _get_image_path(sample: TextDetDataSample) -> Path:
    resized = np.multiply(sample.ori_shape, sample.scale_factor[::-1])
    if not np.allclose(resized, sample.img_shape):
        raise InputError('a pipeline that crops or rotates must start with LoadBlockImage')
    if not Path(sample.img_path).is_file():
        raise InputError(f'{sample.img_path}: no such image')
    return Path(sample.img_path)


def _load_image_tensor(sample: TextDetDataSample) -> Tensor:
    loaded = LoadBlockImage()({'img_path': sample.img_path, 'ori_shape': sample.ori_shape})
    resize = ResizeBlocks(sample.img_shape[::-1], keep_ratio=False)
    return PackBlockInputs(())(resize(loaded))['inputs']


def _encode_units(units: Units) -> Record:
    record = {
        'points': torch.from_numpy(np.concatenate([np.zeros((0, 2)), *units.polygons])),
        'ends': torch.tensor([len(polygon) for polygon in units.polygons]).long().cumsum(0),
        'scores': torch.tensor(units.scores),
    }
    return record if units.embeddings is None else {**record, 'embeddings': units.embeddings}


def _decode_units(record: Record, gt: Units | None, device: torch.device) -> Units:
    embeddings = copy_to_device(record['embeddings'], device) if 'embeddings' in record else None
    if gt is not None:
        return replace(gt, embeddings=embeddings)
    polygons = np.split(record['points'].numpy(), record['ends'].numpy())[:-1]
    return Units(polygons, record['scores'].numpy(), embeddings)


def _stack_maps(maps: Sequence[Tensor], growth: np.ndarray) -> Tensor:
    """Stack (H, W, C) maps, each extended by its (y, x) `growth` to cover the batch's input."""
    height, width = (np.round(maps[0].shape[:2] * growth[0]).astype(int)).tolist()
    stack = maps[0].new_zeros(len(maps), height, width, maps[0].shape[2])
    for padded, level in zip(stack, maps, strict=True):
        padded[: level.shape[0], : level.shape[1]] = level[:height, :width]
    return stack
