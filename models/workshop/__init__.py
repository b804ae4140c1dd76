"""The commands. Each one parses its flags, calls the other folders, and prints. A student need not read them."""
