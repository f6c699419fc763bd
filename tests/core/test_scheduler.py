import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmedge.core.scheduler import StepScheduler


@given(st.floats(1, 240), st.integers(0, 1000))
def test_plan_steps_keeps_the_model_frame_rate_at_any_source_frame_rate(source_fps, seed):
    scheduler = StepScheduler(30)
    jitter = np.random.default_rng(seed).uniform(0, 0.1, round(10 * source_fps))
    times = (np.arange(len(jitter)) + jitter) / source_fps
    step_count = sum(plan.repeat_count + 1 for time in times if (plan := scheduler.plan_steps(time)))
    assert step_count == pytest.approx(30 * times[-1], rel=0.1, abs=2)
