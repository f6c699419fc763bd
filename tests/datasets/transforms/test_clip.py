import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmedge.datasets.transforms.clip import JitterEdges, MirrorClip, PackClip, StretchClip


@given(st.integers(0, 10_000))
def test_augmentation_keeps_boxes_aligned_with_pixels(seed):
    np.random.seed(seed)
    image = np.zeros((120, 160, 3), np.uint8)
    image[30:90, 20:70] = 255
    results = dict(imgs=[image] * 2, img_shape=(120, 160), gt_bboxes=np.float32([[20, 30, 70, 90]]))
    results |= dict(gt_labels=np.ones((1, 1), np.float32), video_id="a", frame=0, ori_shape=(120, 160), truth={})
    results["gt_frames"] = np.array([1])
    for transform in (JitterEdges(), StretchClip(size=(96, 64)), MirrorClip(), PackClip()):
        results = transform(results)
    for frame in results["inputs"][0]:
        rows, columns = np.nonzero(frame.numpy() > 127)
        expected_box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(results["data_samples"].gt_instances.bboxes[0], expected_box, atol=1)
