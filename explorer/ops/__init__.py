"""What each operation means, free of any format, by family. `op.Op` says how one is written."""
