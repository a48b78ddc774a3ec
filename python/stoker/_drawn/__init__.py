"""Any iterable as a pipeline's source, drawn on a thread of this process."""
