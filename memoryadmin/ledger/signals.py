from django.dispatch import Signal

hold_placed = Signal()
hold_released = Signal()
