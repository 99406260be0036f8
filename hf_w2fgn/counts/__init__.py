"""From entities to a table with the documents and mentions of each code."""
