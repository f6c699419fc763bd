"""Convert a checkpoint of the bundled config into the package's weights and bundle."""

import argparse

from mmengine.runner import CheckpointLoader

from mmedge.deploy.configs import read_config
from mmedge.deploy.export import export_bundle
from mmedge.models.checkpoints.loading import extract_state_dict, get_checkpoint_classes, save_weights
from mmedge.utils.resources import BUNDLED_MODEL, BUNDLED_WEIGHTS, PACKAGED_CONFIGS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    checkpoint = CheckpointLoader.load_checkpoint(parser.parse_args().checkpoint, map_location="cpu")
    weights = {name: tensor.contiguous() for name, tensor in extract_state_dict(checkpoint).items()}
    save_weights(BUNDLED_WEIGHTS, weights, get_checkpoint_classes(checkpoint))
    deploy_config = read_config(PACKAGED_CONFIGS / "deploy/openvino_int8.py")
    model_config = read_config(PACKAGED_CONFIGS / "yowo_stream/yowo_stream_small_bundled.py")
    export_bundle(deploy_config, model_config, str(BUNDLED_WEIGHTS), BUNDLED_MODEL)


if __name__ == "__main__":
    main()
