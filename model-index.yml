Import:
  - configs/yowov2/metafile.yml
  - configs/frame_cache/metafile.yml
  - configs/dsconv_lstm/metafile.yml
  - configs/yowo_stream/metafile.yml
