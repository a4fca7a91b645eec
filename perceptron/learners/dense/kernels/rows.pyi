from numpy import ndarray

def centre_rows(rows: ndarray, shift: ndarray, centred: ndarray, norms: ndarray) -> None: ...
def add_to_nearest(
    rows: ndarray,
    weights: ndarray,
    products: ndarray,
    offsets: ndarray,
    sums: ndarray,
    masses: ndarray,
    nearest: ndarray,
) -> None: ...
def hash_rows(rows: ndarray, seed: int, hashes: ndarray) -> None: ...
