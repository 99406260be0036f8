"""Models on their way in and out: cards, pushing and importing."""
