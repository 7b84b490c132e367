from datetime import date


def day_in_words(day: date) -> str:
    """Such as “3 March 2027”."""
    return f"{day.day} {day:%B %Y}"
