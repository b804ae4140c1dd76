"""The two papers' models, and the tools that train them.

The textbook, which a student reads: ateam/, fabir/ and training/plain.py. Beyond the papers: extras/ and vision/.
The workshop, which makes training safe and convenient: workshop/. The trained models: shipped/.
"""
