"""Prints the folder to put in NLTK_DATA so that the `textattack` command starts without the internet."""

from adaptdel_bench.bridge.resources import nltk_folder

print(nltk_folder())
