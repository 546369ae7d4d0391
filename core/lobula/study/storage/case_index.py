"""Looking up a study's cases by fingerprint and by examination."""

import threading
from itertools import islice

from lobula.io.cases import Case
from lobula.study.storage.study_file import StudyFile


class CaseIndex:
    """An index that is extended, not rebuilt, when a case is appended to `file`."""

    def __init__(self, file: StudyFile) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._generation, self._case_count = -1, 0
        self._by_fingerprint: dict[str, list[Case]] = {}
        self._by_examination: dict[str, list[Case]] = {}

    def find_by_fingerprint(self, fingerprint: str) -> list[Case]:
        with self._lock:
            self._update_index()
            return list(self._by_fingerprint.get(fingerprint, ()))

    def find_by_examination(self, examination: str) -> list[Case]:
        with self._lock:
            self._update_index()
            return list(self._by_examination.get(examination, ()))

    def _update_index(self) -> None:
        # The file sets its contents first, so this order never pairs old cases with a new number.
        generation, cases = self._file.generation, self._file.contents.cases
        if generation != self._generation:
            self._by_fingerprint, self._by_examination, self._case_count = {}, {}, 0
        for case in islice(cases.values(), self._case_count, None):
            for fingerprint in case.fingerprints:
                self._by_fingerprint.setdefault(fingerprint, []).append(case)
            if case.examination:
                self._by_examination.setdefault(case.examination, []).append(case)
        self._generation, self._case_count = generation, len(cases)
