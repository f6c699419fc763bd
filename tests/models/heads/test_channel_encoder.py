import torch

from mmedge.models.heads.channel_encoder import ChannelAttention


def test_channel_attention_does_not_overflow_in_fp16():
    attention = ChannelAttention()
    attention.gamma.data.fill_(0.5)
    features = (torch.rand(1, 8, 28, 28) * 40).half()  # the Gram matrix exceeds 65,504, the maximum of fp16
    with torch.autocast("cpu", torch.float16):
        actual = attention(features)
    torch.testing.assert_close(actual.float(), attention(features.float()), atol=0.1, rtol=0)
