"""Works with stored requests and responses: their outcomes, annotations, incidents and timelines."""
