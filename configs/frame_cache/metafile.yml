Collections:
  - Name: Frame cache
    README: configs/frame_cache/README.md
    Paper:
      Title: "The Efficient Multi-Person Action Detection on Mobile Devices"

Models:
  - {Name: tsm_mobilenetv2_ava, In Collection: Frame cache, Config: configs/frame_cache/tsm_mobilenetv2_ava.py}
  - {Name: tsm_mobilenetv2_jhmdb, In Collection: Frame cache, Config: configs/frame_cache/tsm_mobilenetv2_jhmdb.py}
  - {Name: tsm_mobilenetv2_jhmdb_whole_frame, In Collection: Frame cache, Config: configs/frame_cache/tsm_mobilenetv2_jhmdb_whole_frame.py}
  - {Name: tsm_mobilenetv2_ucf101, In Collection: Frame cache, Config: configs/frame_cache/tsm_mobilenetv2_ucf101.py}
  - {Name: tsm_mobilevit_ava, In Collection: Frame cache, Config: configs/frame_cache/tsm_mobilevit_ava.py}
  - {Name: tsm_mobilevit_ucf101, In Collection: Frame cache, Config: configs/frame_cache/tsm_mobilevit_ucf101.py}
  - {Name: tsm_resnet10_synth, In Collection: Frame cache, Config: configs/frame_cache/tsm_resnet10_synth.py}
  - {Name: tsm_resnet50_ava, In Collection: Frame cache, Config: configs/frame_cache/tsm_resnet50_ava.py}
  - {Name: tsm_resnet50_ucf101, In Collection: Frame cache, Config: configs/frame_cache/tsm_resnet50_ucf101.py}
  - {Name: tsm_swin_tiny_ava, In Collection: Frame cache, Config: configs/frame_cache/tsm_swin_tiny_ava.py}
  - {Name: tsm_swin_tiny_ucf101, In Collection: Frame cache, Config: configs/frame_cache/tsm_swin_tiny_ucf101.py}
