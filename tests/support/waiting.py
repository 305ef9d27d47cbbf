"""Waiting on a condition, with a deadline."""

import time


def wait_until(condition, what="the condition", seconds=120):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return value
