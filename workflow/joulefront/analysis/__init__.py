"""From launches to estimates, fronts and a recommendation."""
