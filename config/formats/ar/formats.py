"""Django has no Arabic format for a date with a time, and would put the month first."""

DATETIME_FORMAT = "j F Y، H:i"
