"""What a reader has to tell the operator: errors, and notes in order of weight."""

from enum import Enum
from pathlib import PurePath

from treadle.config.problems import Problems
from treadle.model.errors import Invalid, listed


class Topic(Enum):
    STOPS_A_MOVE = "Before you move"
    DIFFERS = "Differs from Hadoop"
    NO_EFFECT = "No effect"
    DEFAULT = "YARN's default"
    LEFT_TO_HADOOP = "Left to Hadoop"


def bears_on_sharing(note: str) -> bool:
    return not note.startswith((Topic.STOPS_A_MOVE.value, Topic.LEFT_TO_HADOOP.value))


class Findings(Problems):
    def __init__(self) -> None:
        super().__init__()
        self._notes: dict[Topic, dict[str, dict[str, None]]] = {topic: {} for topic in Topic}

    def add(self, key: str, problem: object) -> None:
        """A key that many queues read is wrong only once."""
        if not self.full and f"{key}: {problem}" in self.lines:
            return
        super().add(key, problem)

    def raise_any(self, source: str) -> None:
        """A lone error that begins with its file's name does not say it twice."""
        name = PurePath(source).name
        if len(self.lines) == 1 and self.lines[0].startswith(f"{name}, line"):
            raise Invalid(source + self.lines[0].removeprefix(name))
        super().raise_any(source)

    def note(self, topic: Topic, subject: str, text: str) -> None:
        """Subjects that share a text share one note."""
        self._notes[topic].setdefault(text, {})[subject] = None

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"{topic.value}: {listed(subjects, most=8 if topic is Topic.DEFAULT else len(subjects))}: {text}"
            for topic, notes in self._notes.items()
            for text, subjects in notes.items()
        )
