import os

_G = dict(each.split("=") for each in os.environ.get("KNOBS", "").split(",") if each)


def K(name, default):
    return float(_G.get(name, default))
