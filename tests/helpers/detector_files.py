"""Person detectors for the export tests."""

from pathlib import Path

import mmdet
import torch

MMDET_CONFIGS = Path(mmdet.__file__).parent / ".mim/configs"
INPUT_SIZE = 192
GRID_CELL_COUNT = 24**2 + 12**2 + 6**2


class FakeYoloDetector(torch.nn.Module):
    """Detects the generated figure in each half of the image as class 1 of 2, with YOLO's output layout."""

    def __init__(self, layout):
        super().__init__()
        self.layout = layout

    def forward(self, image):
        bright_mask = image[0].amin(dim=(0,)) > 0.5
        coordinates = torch.arange(float(INPUT_SIZE))
        rows = []
        for half_mask in (coordinates < INPUT_SIZE / 2, coordinates >= INPUT_SIZE / 2):
            axis_masks = [((bright_mask & half_mask).float().sum(dim=axis) > 2).float() for axis in (0, 1)]
            centre = [(mask * (coordinates + 0.5)).sum() / mask.sum().clamp(min=1) for mask in axis_masks]
            size = [mask.sum() for mask in axis_masks]
            present = axis_masks[0].max()
            scores = [0.9 * present, 1 - present, present] if self.layout == "yolov5" else [1 - present, 0.9 * present]
            rows += [torch.stack([*centre, *size, *scores])] * 2  # NMS must remove the duplicate
        row_count = 3 * GRID_CELL_COUNT if self.layout == "yolov5" else GRID_CELL_COUNT
        output = torch.cat([torch.stack(rows), torch.zeros(row_count - len(rows), len(rows[0]))])[None]
        return output.transpose(1, 2) if self.layout == "yolov8" else output


def write_onnx(path, module, **options):
    inputs = (torch.zeros(1, 3, INPUT_SIZE, INPUT_SIZE),)
    torch.onnx.export(module, inputs, path, input_names=["images"], dynamo=False, **options)
    return path
