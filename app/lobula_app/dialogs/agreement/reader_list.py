"""The list of a lesion's readers. Selected readers are drawn in colour."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from lobula.agreement.lesions import MatchedLesion
from lobula.agreement.panel import Panel
from lobula.agreement.tables.lesion_tables import format_member_name
from lobula.reports.colours import READERS, get_reader_colour
from lobula_app.dialogs.agreement.lesion_canvas import create_swatch_icon
from lobula_app.widgets import theme
from lobula_app.widgets.messages import format_tooltip

_MEMBER_INDEX_ROLE, _NAME_ROLE = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1
_COLOUR_ROLE = Qt.ItemDataRole.UserRole + 2


class ReaderList(QListWidget):
    """Lists readers, and keeps their selection from one lesion to the next."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setSelectionMode(self.SelectionMode.MultiSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._selected_names: set[str] | None = None
        self._panel: Panel | None = None
        self.itemSelectionChanged.connect(self._on_selection_changed)

    def set_panel(self, panel: Panel, current_reader_name: str) -> None:
        """At first, select all readers if each has a colour, and else `current_reader_name`."""
        is_renamed = self._panel and set(panel.readers).isdisjoint(self._panel.readers)
        self._panel = panel
        if self._selected_names is None or is_renamed:
            is_small_panel = len(panel.readers) <= len(READERS)
            self._selected_names = set(panel.readers if is_small_panel else [current_reader_name])

    def show_lesion(self, lesion: MatchedLesion | None) -> None:
        with QSignalBlocker(self):
            self.clear()
            if lesion:
                self._populate_items(lesion)
        self._update_icons()

    @property
    def colours(self) -> dict[int, str]:
        """The selected readers' colours, keyed by index into the lesion's members."""
        return {
            item.data(_MEMBER_INDEX_ROLE): item.data(_COLOUR_ROLE) for item in self.selectedItems()
        }

    def _populate_items(self, lesion: MatchedLesion) -> None:

        assert self._panel
        dice = (
            dict(enumerate(lesion.consensus_dice.tolist()))
            if len(lesion.first_round_members) > 1
            else {}
        )
        indices = [index for index, member in enumerate(lesion.members) if member.round]
        for index in sorted(indices, key=lambda index: dice.get(index, 2)):
            name = format_member_name(lesion.members[index])
            item = QListWidgetItem(f"{dice[index]:.2f}  {name}" if index in dice else name, self)
            item.setData(_MEMBER_INDEX_ROLE, index)
            item.setData(_NAME_ROLE, name)
            item.setToolTip(format_tooltip(name))
            colour_index = self._panel.get_colour_index(lesion.members[index].reader)
            item.setData(_COLOUR_ROLE, get_reader_colour(colour_index))
            item.setSelected(name in (self._selected_names or ()))
        for row, reader in enumerate(lesion.missed_by, len(lesion.first_round_members)):
            item = QListWidgetItem(f"{reader}: missed")
            item.setFlags(Qt.ItemFlag.NoItemFlags)
            self.insertItem(row, item)

    def _on_selection_changed(self) -> None:
        listed_names = {self.item(row).data(_NAME_ROLE) for row in range(self.count())}
        selected_names = {item.data(_NAME_ROLE) for item in self.selectedItems()}
        self._selected_names = (self._selected_names or set()) - listed_names | selected_names
        self._update_icons()

    def _update_icons(self) -> None:
        for item in map(self.item, range(self.count())):
            colour = item.data(_COLOUR_ROLE) if item.isSelected() else theme.GREY
            item.setIcon(create_swatch_icon(colour if item.data(_NAME_ROLE) else theme.FIELD))
        self.changed.emit()
