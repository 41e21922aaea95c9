release: python -m models && ferryman migrate
worker: dramatiq actors --processes 2
clock: python scheduler.py
web: ferryman console
