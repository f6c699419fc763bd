"""The public API that runs bundles on video. It imports neither torch nor any OpenMMLab package."""

from mmedge.core.detections import Detections
from mmedge.core.scores import Actions
from mmedge.runtime.config.site import Site
from mmedge.runtime.inference.model import Model
from mmedge.runtime.inference.stream import Stream
from mmedge.runtime.service import watch
from mmedge.utils.errors import MMEdgeError

__all__ = ["Actions", "Detections", "MMEdgeError", "Model", "Site", "Stream", "watch"]
