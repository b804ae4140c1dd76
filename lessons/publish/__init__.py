"""From the lessons' sources to notebooks, hand-outs and the website."""
