"""Files and archives: finding them, detecting their kind, reading them safely and writing them atomically."""
