"""Alerts as people read them: by Cooja's node numbers, and the time since the capture began."""

from collections.abc import Iterable, Sequence

from rplab.detection.alerts import Alert
from rplab.errors import listed

_NAMED_IN_A_NOTE = 8
NO_SENDER = "no known sender"


def suspect(alert: Alert) -> str:
    """Whom an alert names: "node 8", an address, or no one."""
    return f"node {alert.number}" if alert.number else alert.node or NO_SENDER


def elapsed_end(alert: Alert) -> int:
    """The seconds from the beginning of the capture to the alert's end."""
    return alert.elapsed + alert.end - alert.start


def announcement(alert: Alert) -> str:
    """The line for an alert that has just been raised."""
    cause = f": {alert.reason}" if alert.reason else ""
    return f"Alert {alert.id}: {alert.attack} by {suspect(alert)} since {alert.elapsed:,} s{cause}."


def alert_columns(alerts: Sequence[Alert]) -> dict[str, list[object]]:
    """A table of alerts, by its columns' titles. Addresses get their own beside node numbers."""
    columns: dict[str, list[object]] = {
        "Run": [alert.run for alert in alerts],
        "Node": [str(alert.number or alert.node or NO_SENDER) for alert in alerts],
        "Address": [alert.node for alert in alerts],
        "Attack": [alert.attack for alert in alerts],
        "From (s)": [alert.elapsed for alert in alerts],
        "To (s)": [elapsed_end(alert) for alert in alerts],
        "Windows": [alert.windows for alert in alerts],
        "What stood out": [alert.reason for alert in alerts],
    }
    if not any(alert.number for alert in alerts):
        del columns["Address"]
    return columns


def merged_notes(notes: Iterable[str]) -> list[str]:
    """Notes of the form "NAME: Text", with the names of those that have one text joined."""
    names: dict[str, list[str]] = {}
    for note in notes:
        name, _, text = note.partition(": ")
        is_about_one = text[:1].isupper()
        names.setdefault(text if is_about_one else note, []).extend([name] * is_about_one)
    return [f"{listed(of, _NAMED_IN_A_NOTE)}: {text}" if of else text for text, of in names.items()]
