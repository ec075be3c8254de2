"""The cost of a model: as expressions from its facts, or as numbers from a run."""
