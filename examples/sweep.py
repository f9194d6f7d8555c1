"""A sweep: the settings are tried on the cluster, and the results come back as Python values."""

from concurrent.futures import as_completed

import treadle


def loss_after_descent(rate: float, steps: int = 20) -> float:
    position = 10.0
    for _ in range(steps):
        position -= rate * 2 * (position - 3)
    return (position - 3) ** 2


with treadle.Executor(name="sweep") as executor:
    rates = {executor.submit(loss_after_descent, rate): rate for rate in (0.01, 0.1, 0.4, 0.9)}
    losses = {rates[call]: call.result() for call in as_completed(rates)}
print(f"The best rate is {min(losses, key=losses.__getitem__)}")
