"""Name comparison that ignores case, whitespace and Unicode encoding."""

import difflib
import unicodedata
from collections.abc import Iterable


def normalize_name(name: str) -> str:
    """Return a key that is equal for names that differ only in case, whitespace or Unicode normalization form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def build_name_index(names: Iterable[str]) -> dict[str, int]:
    """Return the index of each of `names`, keyed by `normalize_name`."""
    return {normalize_name(name): index for index, name in enumerate(names)}


def find_closest_name(name: str, candidates: Iterable[str]) -> str:
    """Return the element of the non-empty `candidates` that is most similar to `name`."""
    candidates_by_key = {normalize_name(candidate): candidate for candidate in candidates}
    return candidates_by_key[difflib.get_close_matches(normalize_name(name), candidates_by_key, n=1, cutoff=0)[0]]
