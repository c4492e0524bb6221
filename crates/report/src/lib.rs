//! Self-contained HTML reports on datasets, scores and training runs.
