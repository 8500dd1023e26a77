import numpy as np
import pytest

from stream_shield.training.evaluation.estimates import cvar, estimate_mean


def test_a_few_windows_get_student_s_interval():
    # The standard error is 1 / √3, and t is 4.303 at two degrees of freedom.
    estimate = estimate_mean([1, 2, 3])
    assert (estimate.low, estimate.mean, estimate.high) == pytest.approx((-0.4841, 2, 4.4841), abs=1e-4)


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_the_interval_covers_the_true_mean_although_neighbouring_windows_are_alike(correlation):
    samples = np.random.default_rng(0).normal(size=(205, 600))
    for window in range(1, len(samples)):
        samples[window] += correlation * samples[window - 1]
    covered = np.mean([(each := estimate_mean(sample)).low < 0 < each.high for sample in samples.T])
    assert 0.91 < covered < 0.98
    if correlation:
        as_if_independent = abs(samples.mean(0)) < 1.96 * samples.std(0) / np.sqrt(len(samples))
        assert as_if_independent.mean() < 0.7


@pytest.mark.parametrize(("windows", "expected"), [(2, 2), (20, 20), (21, 20.5), (100, 98)])
def test_cvar_is_the_mean_of_the_worst_twentieth(windows, expected):
    assert cvar(list(range(windows, 0, -1))) == expected
