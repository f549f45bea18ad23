"""SGHMC's mass, friction and noise estimate: checked, and turned into the matrices of a step."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from volbayes.arrays import Array
from volbayes.errors import DataError

Matrix: TypeAlias = ArrayLike
"""A number, a diagonal or a symmetric matrix."""

# Eigenvalues this small beside the largest are zero but for rounding.
_ROUNDING = 1e-12
# A squared momentum has the dimension as its mean, and is never this far above it by chance.
_DIVERGENCE, _DIVERGENCE_PER_DIMENSION = 80.0, 4.0


@dataclass(frozen=True)
class Dynamics:
    """One inner step. Points and momenta are rows, so the matrices multiply from the right."""

    step_size: float
    steps: int
    friction: Array
    noise_estimate: Array
    half_move: Array
    damping: Array
    kick: Array
    noise: Array
    divergence: float

    @classmethod
    def of(
        cls, step_size: float, steps: int, factor: Array, friction: Array, noise_estimate: Array
    ) -> "Dynamics":
        """`factor` is a root of the inverse mass; the last two are in units of the mass."""
        require_friction_above(friction, noise_estimate)
        identity = np.eye(len(factor))
        # Friction on the old momentum alone would heat it by 1 / (1 - delta C / 2).
        solve = np.linalg.inv(identity + step_size / 2 * friction)
        return cls(
            step_size,
            steps,
            friction,
            noise_estimate,
            half_move=np.ascontiguousarray(step_size / 2 * factor.T),
            damping=(identity - step_size / 2 * friction) @ solve,
            kick=step_size * factor @ solve,
            noise=symmetric_root(2 * step_size * (friction - noise_estimate)) @ solve,
            divergence=_DIVERGENCE + _DIVERGENCE_PER_DIMENSION * len(factor),
        )


def symmetric_root(matrix: Array) -> Array:
    """Return the square root of a matrix that has no negative eigenvalue but by rounding."""
    eigenvalues, axes = np.linalg.eigh(matrix)
    root: Array = axes * np.sqrt(np.maximum(eigenvalues, 0.0)) @ axes.T
    return root


def require_matrix(name: str, value: Matrix) -> Array:
    """Return a setting as a square matrix, of one element if it is a number."""
    definite = name == "mass"
    kind = "positive" if definite else "non-negative"
    fault = DataError(
        f"{name} must be a {kind} number, a diagonal of them, or a symmetric matrix with {kind} "
        f"eigenvalues, not {value!r:.80}."
    )
    try:
        array = np.asarray(value)
    except ValueError:
        raise fault from None
    if array.dtype.kind not in "fiu" or array.ndim > 2 or not array.size:
        raise fault
    matrix = (array if array.ndim == 2 else np.diag(array.ravel())).astype(np.float64)
    if matrix.shape != matrix.T.shape or not np.isfinite(matrix).all():
        raise fault
    eigenvalues = np.linalg.eigvalsh(matrix)
    floor = 0.0 if definite else -_ROUNDING * eigenvalues[-1] - np.finfo(float).tiny
    if eigenvalues[0] <= floor or np.abs(matrix - matrix.T).max() > 1e-8 * eigenvalues[-1]:
        raise fault
    return matrix


def in_units(name: str, value: Matrix, factor: Array) -> Array:
    """Return factor' value factor; a number is already in those units, times the identity."""
    matrix = require_matrix(name, value)
    if np.ndim(value) == 0:
        return float(matrix[0, 0]) * np.eye(len(factor))
    if len(matrix) != len(factor):
        raise DataError(
            f"{name} is of size {len(matrix)}, but there are {len(factor)} free parameters."
        )
    return factor.T @ matrix @ factor


def inverse_mass_root(mass: Matrix, dimension: int) -> Array:
    """Return the factor that takes a momentum of unit mass to a velocity."""
    return np.asarray(np.linalg.inv(symmetric_root(in_units("mass", mass, np.eye(dimension)))))


def require_friction_above(friction: Array, noise_estimate: Array) -> None:
    """Refuse settings under which step 6 would add noise of negative variance."""
    gaps, axes = np.linalg.eigh(friction - noise_estimate)
    if gaps[0] < -_ROUNDING * np.abs(friction).max():
        low, high = (axes[:, 0] @ matrix @ axes[:, 0] for matrix in (friction, noise_estimate))
        raise DataError(
            f"friction ({low:.3g}) is below the noise estimate ({high:.3g}), so it cannot take "
            "out the heat that noisy gradients put in. Raise friction or batch_size, lower "
            "step_size, or leave them to be tuned."
        )
