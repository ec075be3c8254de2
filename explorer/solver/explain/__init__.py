"""What the solver reports beside facts: reasons, conflicts, requirements and its own steps."""
