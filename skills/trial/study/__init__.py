"""What a study is: its file, its records and its schedule. No I/O beyond the file."""
