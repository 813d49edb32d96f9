"""Runs of evenly spaced marks in the rows of an image."""

import numpy as np

from leafcore.arrays import Array, compiled

ROW, SIGN, START, PERIOD, COUNT, WIDTH, CONTRAST, SCATTER, BLOCKS = range(9)
"""The columns of `find_runs`. SIGN is -1 for dark marks, and SCATTER the RMS distance from even spacing."""

SHORTEST_PERIOD = 2.6
_LEVELS = (7, 18, 45)
_MOST_RUNS = 4000
_WIDEST_TICK = 12


@compiled
def find_runs(rows: Array) -> Array:
    """(runs, 9) for the uint8 `rows`. A mark is a dip or a peak, and weaker ones between them are ignored."""
    runs, found = np.empty((_MOST_RUNS, 9)), 0
    width = rows.shape[1]
    turns = np.empty(width + 1, np.int64)
    marks = np.empty((3, width))

    def find_turns(values: Array, level: int) -> int:
        """Fills `turns` with lows and highs in turn, from a low. Each differs from the last by `level`."""
        count, at, falling = 0, 0, True
        best = np.int32(values[0])
        for x in range(1, width):
            value = np.int32(values[x])
            change = best - value if falling else value - best
            if change > 0:
                at, best = x, value
            elif change <= -level:
                turns[count] = at
                count, at, best, falling = count + 1, x, value, not falling
        turns[count] = at
        return count + 1

    def find_marks(values: Array, turn_count: int, sign: int) -> int:
        """Fills `marks` with centres, widths and contrasts, all at half of each mark's height."""
        count = 0
        for turn in range(1 if sign > 0 else 2, turn_count - 1, 2):
            at = turns[turn]
            top = sign * np.float64(values[at])
            beside = max(
                sign * np.float64(values[turns[turn - 1]]), sign * np.float64(values[turns[turn + 1]])
            )
            if top <= beside:
                continue
            half = sign * (top + beside) / 2
            left, right = at, at
            while sign * (values[left] - half) > 0:
                left -= 1
            while sign * (values[right] - half) > 0:
                right += 1
            start = left + (half - values[left]) / (np.float64(values[left + 1]) - values[left])
            stop = right - (half - values[right]) / (np.float64(values[right - 1]) - values[right])
            marks[0, count], marks[1, count], marks[2, count] = (start + stop) / 2, stop - start, top - beside
            count += 1
        return count

    def follow(first: int, count: int, run: Array) -> int:
        """Fills `run` from two neighbouring marks onwards, and returns the last mark that it took."""
        origin, period = marks[0, first], marks[0, first + 1] - marks[0, first]
        last, step, taken, faults = first + 1, 1, 2, 0
        sum_k, sum_kk, sum_x, sum_kx, sum_xx = 1.0, 1.0, period, period, period**2
        widths, contrasts = marks[1, first] + marks[1, last], marks[2, first] + marks[2, last]
        offset = 0.0
        for mark in range(first + 2, count):
            x = marks[0, mark] - origin
            k = round((x - offset) / period)
            # Numerals and blemishes add marks or hide them, but only now and then.
            usual = widths / taken
            unlike = usual > _WIDEST_TICK and abs(marks[1, mark] - usual) > 1 + 0.1 * usual
            if k > step and not unlike and abs(x - offset - k * period) < 0.45 + 0.04 * period:
                faults += k - step - 1
                if k > step + 3 or 4 * faults > taken:
                    break
                last, step, taken = mark, k, taken + 1
                sum_k, sum_kk = sum_k + k, sum_kk + k * k
                sum_x, sum_kx, sum_xx = sum_x + x, sum_kx + k * x, sum_xx + x * x
                widths, contrasts = widths + marks[1, mark], contrasts + marks[2, mark]
                period = (taken * sum_kx - sum_k * sum_x) / (taken * sum_kk - sum_k**2)
                offset = (sum_x - period * sum_k) / taken
            else:
                faults += 1
                if mark > last + 2 or 4 * faults > taken:
                    break
        run[START], run[PERIOD], run[COUNT] = origin + offset, period, step + 1
        run[WIDTH], run[CONTRAST] = widths / taken, contrasts / taken
        run[SCATTER] = np.sqrt(max(0.0, sum_xx - offset * sum_x - period * sum_kx) / taken)
        return last

    for row in range(len(rows)):
        for level in _LEVELS:
            turn_count = find_turns(rows[row], level)
            if turn_count < 7:
                break
            for sign in (-1, 1):
                count, first = find_marks(rows[row], turn_count, sign), 0
                while first + 2 < count and found < _MOST_RUNS:
                    gap = marks[0, first + 1] - marks[0, first]
                    if abs(marks[0, first + 2] - marks[0, first + 1] - gap) > 0.45 + 0.04 * gap:
                        first += 1
                        continue
                    run = runs[found]
                    last = follow(first, count, run)
                    period, share = run[PERIOD], run[WIDTH] / run[PERIOD]
                    blocks = period > 14 and abs(share - 0.5) < 0.07
                    fewest = 3 if blocks else 5 if period > 14 else 9
                    if run[COUNT] >= fewest and period >= SHORTEST_PERIOD and share < 0.7:
                        run[ROW], run[SIGN], run[BLOCKS] = row, sign, blocks
                        found, first = found + 1, last
                    else:
                        first += 1
    return runs[:found].copy()
