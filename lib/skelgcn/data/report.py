"""What preparation found, left out and mended."""

from collections import Counter
from dataclasses import dataclass

from .clips import Clips


@dataclass(frozen=True)
class Split:
    found: tuple[int, int]  # train, test
    expected: tuple[int, int] | None
    official: bool
    copies: list[str]  # the test clips whose coordinates are exactly those of a training clip
    shared_subjects: int  # subjects on both sides


@dataclass(frozen=True, repr=False)
class Report:
    title: str
    splits: dict[str, Split]
    skipped: dict[str, str]  # id -> why
    notes: dict[str, int]

    def __repr__(self) -> str:
        lines = [self.title]
        for protocol, split in self.splits.items():
            line = "{}: {:,} training and {:,} test clips".format(protocol, *split.found)
            if split.expected:
                verdict = "the standard split" if split.official else "NOT the official split"
                line += "; expected {:,} and {:,}: {}".format(*split.expected, verdict)
            lines.append(f"{line}.")
            if split.copies:
                lines.append(
                    f"  {len(split.copies):,} test clips are exact copies of training clips{_some(split.copies)}"
                )
            else:
                lines.append("  No test clip is a copy of a training clip.")
            if split.shared_subjects:
                lines.append(f"  {split.shared_subjects} subjects are on both sides.")
        for reason, count in Counter(self.skipped.values()).items():
            lines.append(
                f"Skipped {count:,}, {reason}{_some([id for id in self.skipped if self.skipped[id] == reason])}"
            )
        lines += [] if self.skipped else ["Nothing was skipped."]
        return "\n".join(lines + [f"{note.capitalize()}: {count:,}." for note, count in self.notes.items()])


def report(clips: Clips) -> Report:
    """For each protocol the clips found and expected and any leak; then what was skipped and mended."""
    splits = {}
    for protocol in clips.protocols:
        train, test = clips.split(protocol)
        expected = clips.about.expected.get(protocol)
        splits[protocol] = Split(
            (len(train), len(test)),
            (expected[0], expected[1]) if expected else None,
            clips.is_official(protocol),
            test[test.copies_in(train)].ids,
            len(set(train.subjects) & set(test.subjects) - {None}),
        )
    title = repr(clips).strip("<>") + (", synthetic." if clips.about.synthetic else ".")
    return Report(title, splits, dict(clips.skipped), dict(clips.notes))


def _some(ids: list[str]) -> str:
    return f": {', '.join(ids[:3])}{', ...' if len(ids) > 3 else '.'}"
