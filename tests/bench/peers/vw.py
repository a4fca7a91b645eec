"""Vowpal Wabbit's command line, from its own wheel: it reads, learns and writes in compiled code."""

import sys

import vowpalwabbit

vowpalwabbit.Workspace(arg_list=[*sys.argv[1:], "--quiet"]).finish()
