"""Convert a trained model into a bundle, with the arguments of mmdeploy's deploy script."""

import argparse
import logging
from pathlib import Path

from mmedge.cli.error_handler import handle_cli_errors
from mmedge.cli.option_types import add_overwrite_option


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deploy_cfg", type=Path, help="a file in configs/deploy/")
    parser.add_argument("model_cfg", type=Path)
    parser.add_argument("checkpoint")
    parser.add_argument("video", type=Path, help="the bundle is verified against PyTorch on its first frames")
    parser.add_argument("--work-dir", type=Path, default=Path(), help="the bundle directory (default: the current one)")
    parser.add_argument("--test-img", type=Path, help="a verification video that overrides `video`")
    parser.add_argument("--device", default="cpu", help="ignored: the back end selects the device for verification")
    parser.add_argument("--log-level", type=str.upper, default="INFO", choices=("DEBUG", "INFO", "WARNING", "ERROR"))
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="config overrides")
    add_overwrite_option(parser)
    options = parser.parse_args()

    with handle_cli_errors():
        # These imports are slow, so they are deferred until after --help.
        from mmedge.deploy.configs import read_config
        from mmedge.deploy.export import export_bundle

        logging.getLogger("mmedge").setLevel(options.log_level)
        deploy_config = read_config(options.deploy_cfg)
        model_config = read_config(options.model_cfg, options.cfg_options)
        video = options.test_img or options.video
        export_bundle(
            deploy_config, model_config, options.checkpoint, options.work_dir, video, overwrite=options.overwrite
        )


if __name__ == "__main__":
    main()
