"""Models beyond the two papers: BiDAF (bidaf.py), and the variants of the Attention Team that teams.py lists."""
