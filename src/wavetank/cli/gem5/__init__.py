"""`wavetank gem5`: takes the command lines of gem5 v24.0's GPU scripts."""
