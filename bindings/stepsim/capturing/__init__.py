"""Records any nn.Module as a model, and times its data. Only calling `capture` imports torch."""

from ._api import capture
from ._costs import OperatorCost
from ._loader import time_loader
from ._model import CapturedModel

__all__ = ["CapturedModel", "OperatorCost", "capture", "time_loader"]
