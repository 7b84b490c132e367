from django.dispatch import Signal

hold_placed = Signal()
hold_released = Signal()
stores_merged = Signal()  # twin, into
evaluations_arrived = Signal()  # project, spans: also those of traces that have expired
