"""A row for each entity, as every table has it."""
