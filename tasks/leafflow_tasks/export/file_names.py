"""Names for files and folders from users' text."""

import re

_LONGEST_BYTES = 150


def file_name(text: str) -> str:
    """One that every system allows, and that leads nowhere else.

    >>> [file_name(text) for text in ("L  0241795", "../a/b?", "Salix × rubens", "con")]
    ['L 0241795', '_a_b_', 'Salix × rubens', '_con']
    """
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', "_", " ".join(text.split()))
    name = name.encode()[:_LONGEST_BYTES].decode(errors="ignore").strip(". ")
    return f"_{name}" if re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)?(\..*)?", name, re.IGNORECASE) else name
