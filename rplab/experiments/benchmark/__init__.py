"""The benchmark of continual learning: streams of tasks, methods, and their ranking."""
