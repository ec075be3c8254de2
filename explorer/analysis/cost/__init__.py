"""What a model costs: as expressions from its facts, or as numbers from a run."""
