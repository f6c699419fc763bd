custom_imports = dict(imports=[
    'mmedge.plugin',
])
default_hooks = dict(
    checkpoint=dict(
        by_epoch=False,
        interval=2,
        save_optimizer=False,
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
    box_classifier=dict(loss='bce'),
    head=dict(
        activation='relu',
        depth=1,
        num_classes=2,
        separable=True,
        type='FusionHead',
        width=8),
    motion_backbone=dict(history=2, type='FlowBackbone', width=4),
    neck=dict(size='nano', type='ElanPAFPN', width=8),
    sampling=dict(clip_len=2, fps=30, interval=2),
    type='YOWOStream')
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
