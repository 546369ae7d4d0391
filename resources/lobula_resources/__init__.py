"""Files that ship with Lobula: the bundled models, icons and fonts."""

from pathlib import Path

ROOT = Path(__file__).parent
MODELS = ROOT / "models"
ICONS = ROOT / "icons"
FONTS = ROOT / "fonts"
