"""The two papers' models, and the tools that train them. A folder imports only those before it in this list.

training/ (read plain.py), the papers in ateam/ and fabir/, their variants in extras/ and vision/, the Team and the
Reader in trained/, the weights in shipped/, and the commands in workshop/.
"""
