"""The argument parser of every command. It imports no large library, so that `--help` is fast."""

import argparse
from pathlib import Path
from typing import NoReturn

from mmedge import __version__
from mmedge.cli.data.options import add_data_commands
from mmedge.cli.option_types import add_overwrite_option, parse_fraction, parse_frame_rate, parse_seconds
from mmedge.utils.redaction import redact_credentials
from mmedge.utils.resources import BUNDLED_MODEL


def _add_backend_options(
    parser: argparse.ArgumentParser,
    default_backend: str = "auto",
    precision_help: str = "auto, fp32, fp16, bf16 or int8",
) -> None:
    backend_help = "auto, tensorrt, openvino, ncnn or onnxruntime (default: %(default)s)"
    parser.add_argument("--backend", type=str.lower, default=default_backend, help=backend_help)
    parser.add_argument("--precision", type=str.lower, default="auto", help=f"{precision_help} (default: %(default)s)")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redact_credentials(message))


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "source_urls", nargs="*", metavar="SOURCE", help="a video file, directory, webcam index, or RTSP or HTTP URL"
    )
    add_argument(
        "--site", dest="site_file", type=Path, metavar="FILE", help="a YAML file of cameras, rules and outputs"
    )
    add_argument(
        "--model", metavar="BUNDLE", help="a directory from `mmedge export` (default: the bundled 21-action model)"
    )
    _add_backend_options(parser)
    add_argument("--threshold", type=parse_fraction, help="the minimum score to report (default: the bundle's)")
    add_argument(
        "--smoothing", type=float, metavar="SECONDS", help="the time constant of score smoothing (default: 0.2)"
    )
    add_argument(
        "--rate", type=parse_frame_rate, help="maximum analysed frames per second and source (default: the model's)"
    )
    add_argument("--jsonl", type=Path, metavar="FILE", help="write a line per frame to FILE instead of standard output")
    add_argument(
        "--events", metavar="FILE", help="write a line when an action starts or ends, or a camera goes down or up"
    )
    add_argument("--mqtt", metavar="URL", help="publish the events to mqtt://[USER:PASSWORD@]HOST[:PORT][/TOPIC]")
    add_argument(
        "--web", metavar="[HOST:]PORT", help="serve a dashboard of images and metrics (default host: 127.0.0.1)"
    )
    add_argument("--video", type=Path, metavar="FILE.mp4", help="write an annotated video, one for each source")
    add_argument("--cvat", type=Path, metavar="FILE.xml", help="write CVAT tracks for correction, one file per source")
    add_argument("--fps", type=parse_frame_rate, help="the frame rate of files that have no timestamps")
    add_argument("--detect-every", type=int, metavar="N", help="run the person detector on every N-th frame")
    add_overwrite_option(parser)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="mmedge", description="Real-time action detection in video.")
    parser.add_argument("--version", action="version", version=f"mmedge {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    _add_run_options(commands.add_parser("run", help="analyse video files and cameras"))

    verify = commands.add_parser("verify", help="check that a bundle matches PyTorch's outputs on this machine")
    verify.add_argument("bundle", type=Path, nargs="?", default=BUNDLED_MODEL, metavar="BUNDLE")
    _add_backend_options(verify)

    bench = commands.add_parser("bench", help="measure a bundle's latency and camera capacity on each back end")
    bench.add_argument("bundle", type=Path, nargs="?", default=BUNDLED_MODEL, metavar="BUNDLE")
    _add_backend_options(bench)
    bench.add_argument("--video", type=Path, metavar="FILE", help="a camera recording (default: generated 720p H.264)")
    bench.add_argument(
        "--rate", type=parse_frame_rate, default=15, help="analysed frames per second (default: %(default)s)"
    )
    bench.add_argument("--seconds", type=parse_seconds, default=2, help="time per measurement (default: %(default)s)")

    export = commands.add_parser("export", help="export a config and a checkpoint as a bundle")
    export.add_argument("config", type=Path, metavar="CONFIG")
    export.add_argument("checkpoint", metavar="CHECKPOINT")
    export.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="the output directory")
    _add_backend_options(export, "onnxruntime", "fp32 only, or additional precisions such as fp16,bf16,int8")
    video_help = "a video for the comparison with PyTorch, and for int8 calibration if there is no training data"
    export.add_argument("--video", type=Path, metavar="FILE", help=video_help)
    export.add_argument(
        "--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="the overrides used in training"
    )
    export.add_argument("--detector", metavar="FILE", help="a person detector: an ONNX file or an mmdet checkpoint")
    export.add_argument("--detector-config", metavar="FILE", help="the config of the mmdet checkpoint")
    export.add_argument("--detect-every", type=int, metavar="N", help="run the person detector on every N-th frame")
    add_overwrite_option(export)

    convert = commands.add_parser("convert", help="convert a released YOWOv2 or TSM checkpoint to mmedge's format")
    convert.add_argument("source", type=Path, metavar="SRC")
    convert.add_argument("destination", type=Path, metavar="DST")
    add_overwrite_option(convert)

    evaluate = commands.add_parser("eval", help="evaluate a bundle on labelled videos, and write an HTML report")
    evaluate.add_argument("bundle", type=Path, metavar="BUNDLE")
    evaluate.add_argument("root", type=Path, metavar="DATASET")
    evaluate.add_argument("--split", type=str.lower, help="the split to evaluate (default: val, or else test)")
    evaluate.add_argument("--out", type=Path, metavar="FILE.html", help="the report (default: DATASET/eval.html)")
    evaluate.add_argument(
        "--site", dest="site_file", type=Path, metavar="FILE", help="use this site's thresholds and event rules"
    )
    evaluate.add_argument("--save-thresholds", action="store_true", help="save the suggested thresholds in the bundle")
    _add_backend_options(evaluate)
    add_overwrite_option(evaluate)

    add_data_commands(commands.add_parser("data", help="work with datasets"))
    return parser
