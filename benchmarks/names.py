"""Made-up names that read as Latin ones."""

SPECIES = 20_000


def word(number: int) -> str:
    return "".join("bcdfglmnrt"[int(digit)] + "aeiou"[int(digit) % 5] for digit in f"{number:03}")


def name(number: int) -> str:
    species = number * 7919 % SPECIES
    return f"{word(species // 10).title()} {word(species)}"
