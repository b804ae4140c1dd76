"""FABIR: Correia, Silva, Martins and Cozman, "A Fully Attention-Based Information Retriever".

model.py puts the blocks together: embedding, position, conv_attention, attention, processing, reduction, selector
and spans. The other files are its data and its commands.
"""
