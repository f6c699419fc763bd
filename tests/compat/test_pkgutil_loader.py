import sys

from mmcv.utils.ext_loader import check_ops_exist
from mmengine.utils.dl_utils import mmcv_full_available


def test_mmcv_and_mmengine_detect_compiled_operators():
    assert check_ops_exist() == mmcv_full_available() == hasattr(sys.modules["mmcv._ext"], "__file__")
