"""The argument parsers of the `mmedge data` subcommands."""

import argparse
from pathlib import Path

from mmedge.cli.option_types import add_overwrite_option, parse_frame_rate


def _add_import_options(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    labels_help = "CVAT XML or zip, Label Studio JSON, csv, finalAnnots.mat, a directory of these, or class directories"
    add_argument("labels", type=Path, nargs="+", metavar="LABELS", help=labels_help)
    add_argument("--videos", type=Path, metavar="DIR", help="the video directory (default: the directory of LABELS)")
    add_argument(
        "--out", type=Path, required=True, metavar="DATASET", help="the output directory, which must be new or empty"
    )
    add_argument(
        "--idle", type=Path, nargs="+", default=[], metavar="PATH", help="unlabelled videos that contain no action"
    )
    add_argument(
        "--gaps", type=str.lower, choices=("idle", "skip"), help="treat frames without a box as idle, or skip them"
    )
    add_argument(
        "--val", type=Path, metavar="FILE", help="a list of validation videos (default: the labels' split, or 20%%)"
    )
    add_argument("--skip-missing", action="store_true", help="skip missing and unreadable videos")
    video_for_help = "the video of a label file that names none, such as a CVAT job; repeatable"
    add_argument("--video-for", nargs=2, action="append", default=[], metavar=("FILE", "VIDEO"), help=video_for_help)
    add_argument("--fps", type=parse_frame_rate, help="the frame rate of the labels, if their file does not specify it")
    add_argument(
        "--label-map", type=Path, metavar="FILE", help="the label map of an AVA csv (default: the adjacent .pbtxt)"
    )
    add_argument(
        "--actions-from", nargs="+", default=[], metavar="NAME", help="attributes or controls with actions, or `label`"
    )


def add_data_commands(parser: argparse.ArgumentParser) -> None:
    data = parser.add_subparsers(dest="subcommand", required=True)
    _add_import_options(data.add_parser("import", help="create a dataset and its config from labelled videos"))
    check = data.add_parser("check", help="validate a dataset, and render a sample of its labels")
    check.add_argument("root", type=Path, metavar="DATASET")
    sheet_help = "the contact sheet (default: DATASET/contact_sheet.jpg)"
    check.add_argument("--sheet", dest="sheet_path", type=Path, metavar="FILE", help=sheet_help)
    add_overwrite_option(check)
    synth = data.add_parser("synth", help="generate labelled videos of moving figures, for smoke tests")
    synth.add_argument("--layout", type=str.lower, choices=("ava", "mmedge"), default="mmedge")
    synth.add_argument("--out", type=Path, required=True, metavar="DIR")
    split = data.add_parser("split", help="write the training and test lists of a public dataset")
    split.add_argument("dataset", type=str.lower, choices=("ucf11", "olympic", "weizmann"))
    split.add_argument("root", type=Path, metavar="DIR", help="contains videos/ACTION/VIDEO; the output directory")
    by_help = "keep the clips of one source together (default), or split at random as the DSconv-LSTM paper does"
    split.add_argument("--by", type=str.lower, choices=("source", "clip"), default="source", help=by_help)
    split.add_argument("--seed", type=int, default=0)
