"""The Attention Team: McCann and Roth, "All for One: Multi-Modal, Multi-Tasking"."""
