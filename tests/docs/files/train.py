import sys

print("Trained with", sys.argv[1:])
