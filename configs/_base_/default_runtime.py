custom_imports = dict(imports=["mmedge.plugin"])
default_scope = "mmaction"
runner_type = "EdgeRunner"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=20, ignore_last=False),
    # MMEngine deletes the oldest checkpoint before it saves, so max_keep_ckpts=1 would briefly leave none.
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3),
    class_names=dict(type="ClassNamesHook"),
    sampling=dict(type="SamplingHook"),
    stream=dict(type="StreamHook"),
    fast_resume=dict(type="FastResumeHook"),
    resume_schedule=dict(type="ResumeScheduleHook"),
    output_check=dict(type="OutputCheckHook"),
    data_check=dict(type="DataCheckHook"),
    drawing=dict(type="DrawPredictionsHook", count=12),
)
env_cfg = dict(
    cudnn_benchmark=True,
    mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0),
    dist_cfg=dict(backend="nccl"),
)
log_processor = dict(type="LogProcessor", window_size=20, by_epoch=True)
visualizer = dict(type="ActionVisualizer", vis_backends=[dict(type="LocalVisBackend")])
log_level = "INFO"
load_from = None
resume = False
