Collections:
  - Name: YOWOv2
    README: configs/yowov2/README.md
    Paper:
      Title: "YOWOv2: A Stronger yet Efficient Multi-level Detection Framework for Real-time Spatio-temporal Action Detection"

Models:
  - {Name: yowov2_large_ava, In Collection: YOWOv2, Config: configs/yowov2/yowov2_large_ava.py}
  - {Name: yowov2_large_ava_k32, In Collection: YOWOv2, Config: configs/yowov2/yowov2_large_ava_k32.py}
  - {Name: yowov2_large_ucf24, In Collection: YOWOv2, Config: configs/yowov2/yowov2_large_ucf24.py}
  - {Name: yowov2_large_ucf24_k32, In Collection: YOWOv2, Config: configs/yowov2/yowov2_large_ucf24_k32.py}
  - {Name: yowov2_medium_ava, In Collection: YOWOv2, Config: configs/yowov2/yowov2_medium_ava.py}
  - {Name: yowov2_medium_ava_k32, In Collection: YOWOv2, Config: configs/yowov2/yowov2_medium_ava_k32.py}
  - {Name: yowov2_medium_ucf24, In Collection: YOWOv2, Config: configs/yowov2/yowov2_medium_ucf24.py}
  - {Name: yowov2_medium_ucf24_k32, In Collection: YOWOv2, Config: configs/yowov2/yowov2_medium_ucf24_k32.py}
  - {Name: yowov2_nano_ava, In Collection: YOWOv2, Config: configs/yowov2/yowov2_nano_ava.py}
  - {Name: yowov2_nano_ava_k32, In Collection: YOWOv2, Config: configs/yowov2/yowov2_nano_ava_k32.py}
  - {Name: yowov2_nano_jhmdb, In Collection: YOWOv2, Config: configs/yowov2/yowov2_nano_jhmdb.py}
  - {Name: yowov2_nano_jhmdb_cpu, In Collection: YOWOv2, Config: configs/yowov2/yowov2_nano_jhmdb_cpu.py}
  - {Name: yowov2_nano_synth, In Collection: YOWOv2, Config: configs/yowov2/yowov2_nano_synth.py}
  - {Name: yowov2_nano_ucf24, In Collection: YOWOv2, Config: configs/yowov2/yowov2_nano_ucf24.py}
  - {Name: yowov2_nano_ucf24_k32, In Collection: YOWOv2, Config: configs/yowov2/yowov2_nano_ucf24_k32.py}
  - {Name: yowov2_tiny_ava, In Collection: YOWOv2, Config: configs/yowov2/yowov2_tiny_ava.py}
  - {Name: yowov2_tiny_ava_k32, In Collection: YOWOv2, Config: configs/yowov2/yowov2_tiny_ava_k32.py}
  - {Name: yowov2_tiny_ucf24, In Collection: YOWOv2, Config: configs/yowov2/yowov2_tiny_ucf24.py}
  - {Name: yowov2_tiny_ucf24_k32, In Collection: YOWOv2, Config: configs/yowov2/yowov2_tiny_ucf24_k32.py}
