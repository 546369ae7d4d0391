"""The readings of the hung images and of the images related to them, held in memory."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from lobula.annotations.readings import Reader, Reading
from lobula.io.cases import Case
from lobula.study.storage.save_queue import SaveQueue
from lobula.study.study import Study


class ReadingCache:
    """One reader's readings of one study, by case id. Every save goes through it."""

    def __init__(self, save_queue: SaveQueue) -> None:
        self._save_queue = save_queue
        self.readings: dict[str, Reading] = {}
        self.save_count = 0
        self._recent_saves: dict[Hashable, tuple[int, Reading]] = {}

    def reset(
        self, study: Study, reader: Reader, readings: Iterable[Reading], save_count: int
    ) -> None:
        """Hold `readings`, whose loading began at `save_count`. Later saves take precedence."""
        self._study, self._reader, self.readings = study, reader, {}
        for reading in readings:
            count, saved = self._recent_saves.get((study.directory, reading.key), (0, reading))
            self.put(replace(saved, reader=reader) if count > save_count else reading)
        self._recent_saves = {
            key: item for key, item in self._recent_saves.items() if item[0] > save_count
        }

    def put(self, reading: Reading) -> None:
        self.readings[reading.case] = reading

    def load(self, case: Case) -> Reading:
        if case.id not in self.readings:
            self.put(self._save_queue.load_reading(self._study, case, self._reader))
        return self.readings[case.id]

    def save(self, reading: Reading) -> None:
        self._save_queue.save(self._study, reading)
        self.put(reading)
        self.save_count += 1
        self._recent_saves[self._study.directory, reading.key] = self.save_count, reading
