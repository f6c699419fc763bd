Collections:
  - Name: YOWO-Stream
    README: configs/yowo_stream/README.md

Models:
  - {Name: yowo_stream_medium_ava, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_medium_ava.py}
  - {Name: yowo_stream_medium_jhmdb, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_medium_jhmdb.py}
  - {Name: yowo_stream_medium_ucf24, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_medium_ucf24.py}
  - {Name: yowo_stream_small_ava, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_small_ava.py}
  - {Name: yowo_stream_small_bundled, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_small_bundled.py}
  - {Name: yowo_stream_small_bundled_start, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_small_bundled_start.py}
  - {Name: yowo_stream_small_jhmdb, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_small_jhmdb.py}
  - {Name: yowo_stream_small_synth, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_small_synth.py}
  - {Name: yowo_stream_small_ucf24, In Collection: YOWO-Stream, Config: configs/yowo_stream/yowo_stream_small_ucf24.py}
