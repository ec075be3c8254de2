"""The commands of `tgx`. Each module here has `add_to(commands)`, which declares its options and what it performs."""
