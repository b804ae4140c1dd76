"""What every model's training has in common: the loop, the run folder, the flags and the plots."""
