"""One allocation's launches: making and recording them, within the time and the budget."""
