"""Export DETR-R50 as an ONNX person detector. Use a separate environment with torch, timm, transformers and onnx."""

import argparse

import torch
from torch import Tensor, nn
from transformers import DetrForObjectDetection

_WIDTH, _HEIGHT = 480, 352
_PERSON_CLASS_INDEX = 1  # in COCO's numbering


class DetrPersonDetector(nn.Module):
    """Map a (1, 3, H, W) RGB image in 0..255 to (100, 5) rows of normalized x1, y1, x2, y2 and a person score."""

    def __init__(self) -> None:
        super().__init__()
        self.detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50", attn_implementation="eager")

    def forward(self, image: Tensor) -> Tensor:
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        outputs = self.detr(pixel_values=(image / 255 - mean) / std)
        centres, sizes = outputs.pred_boxes[0].split(2, dim=1)
        scores = outputs.logits[0].softmax(1)[:, _PERSON_CLASS_INDEX, None]
        return torch.cat([centres - sizes / 2, centres + sizes / 2, scores], dim=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_path")
    output_path = parser.parse_args().output_path
    example_input = torch.zeros(1, 3, _HEIGHT, _WIDTH)
    torch.onnx.export(DetrPersonDetector().eval(), (example_input,), output_path, dynamo=False, opset_version=17)
