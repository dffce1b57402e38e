import numpy as np
import pytest
from scipy import stats

from bench.stats.paired import holm, paired_change


def test_a_paired_change_is_the_t_test():
    changes = np.array([1.0, -0.5, 2, 4, 0.25])
    (found, p_value), expected = paired_change(changes), stats.ttest_1samp(changes, 0)
    assert [*found[1:], p_value] == pytest.approx(
        [*expected.confidence_interval(), expected.pvalue]
    )
    assert paired_change(changes[:2])[1] == paired_change(0 * changes)[1] == 1


def test_holm_stops_at_the_first_test_that_fails():
    assert holm([0.04, 0.01, 0.016, 0.03]) == [False, True, True, False]
