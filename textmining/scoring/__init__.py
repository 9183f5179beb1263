"""The scorers. Plain Python: nothing here imports Django.

`scoring.score_documents` scores documents in memory and `files.score_files` scores files. Both return a
`results.Score`, which `resampling` bootstraps, ranks and tests.
"""
