"""An open-set classifier that tunes itself, and whose rate of false alarms holds on new rows."""

NORMAL = "normal"  # the one class of rows that come without labels
