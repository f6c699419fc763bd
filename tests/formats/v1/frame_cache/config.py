custom_imports = dict(imports=[
    'mmedge.plugin',
])
default_hooks = dict(
    checkpoint=dict(
        by_epoch=False, interval=2, save_optimizer=True,
        type='CheckpointHook'))
default_scope = 'mmaction'
log_processor = dict(by_epoch=False)
model = dict(
    backbone=dict(
        name='resnet10t',
        options=dict(
            channels=(
                8,
                8,
                8,
                8,
            ), stem_width=8, zero_init_last=False),
        shift=dict(ratio=0.25),
        type='ImageBackbone'),
    head=dict(num_classes=2, type='PerPersonHead'),
    sampling=dict(clip_len=2, fps=30, interval=2),
    type='StreamRecognizer')
optim_wrapper = dict(optimizer=dict(lr=0.001, type='AdamW'))
randomness = dict(seed=0)
runner_type = 'EdgeRunner'
test_cfg = dict(type='TestLoop')
test_dataloader = dict(
    batch_size=2,
    dataset=dict(
        data_root='dataset',
        pipeline=[
            dict(size=(
                64,
                32,
            ), type='StretchClip'),
            dict(type='PackClip'),
        ],
        split='train',
        test_mode=True,
        type='ActionBoxDataset'),
    num_workers=0,
    sampler=dict(type='VideoSampler'))
test_evaluator = dict(type='ActionBoxMetric')
train_cfg = dict(max_iters=2, type='IterBasedTrainLoop')
train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        data_root='dataset',
        pipeline=[
            dict(size=(
                64,
                32,
            ), type='StretchClip'),
            dict(type='PackClip'),
        ],
        split='train',
        type='ActionBoxDataset'),
    num_workers=0,
    sampler=dict(type='InfiniteSampler'))
val_dataloader = None
