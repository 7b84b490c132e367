"""Compares the figures with the worst that `floors.toml` accepts."""

import tomllib
from pathlib import Path

FLOORS = Path(__file__).with_name("floors.toml")

Figures = dict[str, dict[str, float]]  # percentages, by file and measure


def breaches(figures: Figures, floors: Path = FLOORS) -> list[str]:
    found = []
    for file, limits in tomllib.loads(floors.read_text(encoding="utf-8")).items():
        for measure, limit in limits.items() if file in figures else ():
            figure = round(figures[file][measure], 1)
            if figure < (least := limit.get("least", 0)):
                found.append(f"{file}: “{measure}” fell to {figure}%, below {least}%.")
            if figure > (most := limit.get("most", 100)):
                found.append(f"{file}: “{measure}” rose to {figure}%, above {most}%.")
    return found
