"""Choices that should seldom change: clefs, octave lines, dynamics and key signatures."""

import numpy as np


def steadiest(costs: np.ndarray, change: float | np.ndarray) -> list[int]:
    """The cheapest choice at each step of ``costs`` (steps, choices), by Viterbi.

    ``change`` is the cost of any change, or a matrix of the cost of each.
    """
    changes = change * (1 - np.eye(costs.shape[1]))
    totals, came = costs[0], []
    for row in costs[1:]:
        options = totals + changes
        came.append(options.argmin(axis=1))
        totals = options.min(axis=1) + row
    path = [int(totals.argmin())]
    for choices in came[::-1]:
        path.append(int(choices[path[-1]]))
    return path[::-1]
