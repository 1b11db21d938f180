"""The factorisations of a precision, against NumPy's linear algebra."""

import numpy as np
import pytest
from scipy import sparse

from mdlimage._native import rays, shapes
from mdlimage.shapes.blas import mapped
from mdlimage.shapes.posterior.factorisation import DenseFactor, ReducedFactor, factored


def positive_definite(size, dtype=np.float64):
    root = np.random.default_rng(size).normal(size=(size, size + 20))
    return (root @ root.T).astype(dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-3)])
@pytest.mark.parametrize("size", [1, 63, 64, 130, 333])
def test_the_factor_and_the_inverse_are_numpys_on_any_number_of_threads(kernels, size, dtype, tolerance):
    matrix, ridge = positive_definite(size, dtype), np.linspace(1, 2, size, dtype=dtype)
    lower, on_three = (shapes.cholesky(matrix, ridge, threads) for threads in (1, 3))
    assert lower.dtype == dtype
    assert np.array_equal(lower, on_three)
    assert np.allclose(lower, np.linalg.cholesky(matrix + np.diag(ridge)), 0, tolerance)
    inverse = shapes.invert_factored(lower, 1)
    assert np.array_equal(inverse, shapes.invert_factored(lower, 3))
    assert np.array_equal(inverse, inverse.T)
    assert np.allclose(inverse @ (matrix + np.diag(ridge)), np.eye(size), 0, tolerance)


@pytest.mark.parametrize("fault", [-1.0, np.nan])
@pytest.mark.parametrize("row", [0, 150, 299])
def test_a_matrix_that_is_not_positive_definite_has_no_factor(row, fault):
    matrix = positive_definite(300)
    matrix[row, row] = fault
    assert [shapes.cholesky(matrix, np.zeros(300), threads) for threads in (1, 3)] == [None, None]


def test_the_products_of_sparse_rows_are_scipys():
    matrix = sparse.random_array((150, 400), density=0.05, format="csr", dtype=np.float32, rng=0)
    assert np.allclose(rays.row_products(matrix, 3), (matrix @ matrix.T).toarray(), atol=1e-6)


@pytest.mark.parametrize(("curves", "kind", "tolerance"), [(5, DenseFactor, 1e-9), (70, ReducedFactor, 0.03)])
def test_a_factor_gives_the_posterior_of_curves_whose_directions_are_mostly_unseen(curves, kind, tolerance):
    rng, size = np.random.default_rng(0), 14 * curves + 4
    blocks = [slice(first, first + 14) for first in range(0, 14 * curves, 14)]
    jacobian = rng.normal(size=(size, size))
    for block in blocks:
        turn = np.linalg.qr(rng.normal(size=(14, 14)))[0]
        jacobian[:, block] = jacobian[:, block] * np.geomspace(1, 1e-6, 14) @ turn
    priors, precision = [(block, positive_definite(14) / 34) for block in blocks], jacobian.T @ jacobian
    for block, prior in priors:
        precision[block, block] += prior
    ridge, gradient = rng.uniform(0, 0.1, size), rng.normal(size=size)

    factor, expected = factored(precision, ridge, priors, 1), np.linalg.inv(precision + np.diag(ridge))
    assert type(factor) is kind
    assert factor.log_determinant == pytest.approx(-np.linalg.slogdet(expected)[1], abs=10 * tolerance)
    covariance, deviations = factor.covariance(), np.sqrt(expected.diagonal())
    assert np.abs((covariance - expected) / np.outer(deviations, deviations)).max() < tolerance
    assert np.allclose(factor.solved(gradient), covariance @ gradient)
    root = factor.coloured(np.eye(size))
    assert np.allclose(root @ root.T, covariance)


@pytest.mark.parametrize("threads", [1, 2, 3, 16])
def test_mapped_keeps_the_order_of_its_items(threads):
    assert mapped(str, range(7), threads) == list("0123456")
