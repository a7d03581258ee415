"""From launches to evidence, fronts and a recommendation."""
