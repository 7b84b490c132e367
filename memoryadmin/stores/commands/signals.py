from django.dispatch import Signal

# Sent inside `write_lock`, with the `command` and the `value` that its executor handed back.
# The receiver sets the command's answer, and orders the next page.
export_answered = Signal()

# A store that the worker reaches has a command or a test waiting.
connection_due = Signal()

# Sent with the `commands` that have their results.
commands_finished = Signal()

# Sent inside `write_lock`, with a `command` that merged or clashed, and the record's `content`.
record_shown = Signal()
