"""Formatting counts and lists for messages."""

from collections.abc import Sequence


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_truncated_list(names: Sequence[str], max_count: int = 8, separator: str = ", ") -> str:
    overflow = [f"and {len(names) - max_count:,} more"] if len(names) > max_count else []
    return separator.join([*names[:max_count], *overflow])
