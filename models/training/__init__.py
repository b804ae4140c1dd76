"""Training. Read plain.py. The other files only keep the import paths of the first release working."""
