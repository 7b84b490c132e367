"""Fisher's exact test, two-sided."""

from math import exp, lgamma


def p_value(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """The chance of a split at least this uneven, if hits are as likely in both groups."""
    all_hits = hits + other_hits

    def chance(ours: int) -> float:
        ways = _log_choose(size, ours) + _log_choose(other_size, all_hits - ours)
        return exp(ways - _log_choose(size + other_size, all_hits))

    seen = chance(hits) * (1 + 1e-7)  # rounding must not tell equal chances apart
    chances = map(chance, range(max(0, all_hits - other_size), min(size, all_hits) + 1))
    return min(1.0, sum(each for each in chances if each <= seen))


def _log_choose(among: int, chosen: int) -> float:
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)
