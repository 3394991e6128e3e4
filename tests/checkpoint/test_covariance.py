"""Learned weights can come and go."""

import numpy as np
import pytest

from streamrec.compiled.records import Float64, Record
from streamrec.model.storage.covariance import Covariance


class Before(Record):
    a: Float64
    dropped: Float64
    b: Float64


class After(Record):
    b: Float64
    added: Float64
    a: Float64


def test_a_regression_that_loses_a_feature_is_the_one_that_never_had_it():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 3)) + random.normal(size=(50, 1)), random.normal(size=50)

    def ridge(columns):
        covariance = np.linalg.inv(np.eye(len(columns)) + x[:, columns].T @ x[:, columns])
        return covariance @ x[:, columns].T @ y, covariance

    before, after, matrix = Before(), After(), 7 * np.eye(3)
    before.numbers()[:], covariance = ridge([0, 1, 2])
    after.a, after.b = before.a, before.b
    learned = before.array.view([("context", Before.dtype)])
    loading = Covariance("context", matrix, after)
    loading.apply(Covariance("context", covariance, before).snapshot() | {"learned": learned})
    loading.make_up_for_dropped()

    weights, covariance = ridge([2, 0])
    assert [after.b, after.a] == pytest.approx(weights)
    assert matrix[::2, ::2] == pytest.approx(covariance)
    assert matrix[1].tolist() == [0, 7, 0]
