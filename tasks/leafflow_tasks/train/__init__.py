"""From stored features and labels to a cross-validated, judged and published model."""
