from . import curve_item as curve_item
