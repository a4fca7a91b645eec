"""The names of the input formats, each with its reader. That is named and not imported, since a job needs only one."""

READERS = {
    "conll": "tokens.conll.ConllReader",
    "conllu": "tokens.conllu.ConlluReader",
    "jsonl": "tokens.jsonl.JsonlReader",
    "spans": "spans.reader.SpansReader",
    "crfsuite": "sparse.CrfsuiteReader",
    "libsvm": "sparse.LibsvmReader",
    "vw": "sparse.VwReader",
    "fasttext": "sparse.FasttextReader",
    "table": "tables.reader.TableReader",
    "array": "arrays.reader.ArrayReader",
}
# One reader serves several formats, so that a model trained on one reads the others.
READ_AS = {"csv": "table", "parquet": "table", "npy": "array", "netcdf": "array"}
FORMATS = [*(name for name in READERS if name not in READ_AS.values()), *READ_AS]  # the values of FORMAT
