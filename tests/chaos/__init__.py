"""Real servers under seeded faults, with every acknowledged write accounted for."""
