"""R's number formats, and the one table type behind all output."""
