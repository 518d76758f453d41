"""An ``init_cfg`` type for pretrained weights that fails where mmengine's only logs."""

from collections.abc import Sequence

from mmengine.logging import print_log
from mmengine.model import BaseModule, update_init_info
from mmengine.registry import WEIGHT_INITIALIZERS
from torch import nn

from ctbd_mm.checkpoints import load_weights


# mmengine looks initializers up in its root registry, whatever the default scope.
@WEIGHT_INITIALIZERS.register_module()
class CheckedPretrained:
    """Load all of a module's weights, or fail naming the keys that do not match.

    Args:
        checkpoint: A file, a URL, `hf://owner/repository` or `shipped://name`.
        prefix: Take only the keys that start with this, and strip it.
        ignore: Prefixes of keys to drop, such as `'fc.'`.
    """

    def __init__(self, checkpoint: str, prefix: str = '', ignore: Sequence[str] = ()) -> None:
        self.checkpoint = checkpoint
        self.prefix = prefix
        self.ignore = ignore

    def __call__(self, module: nn.Module) -> None:
        load_weights(module, self.checkpoint, self.prefix, self.ignore)
        print_log(f'Loaded {type(module).__name__} from {self.checkpoint}', logger='current')
        if hasattr(module, '_params_init_info'):
            update_init_info(module, f'Loaded from {self.checkpoint}')
        # mmengine goes on to initialize every child that is not marked as done.
        for part in module.modules():
            vars(part)['_is_init' if isinstance(part, BaseModule) else 'is_init'] = True
