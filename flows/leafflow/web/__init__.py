"""The curator's pages and the HTTP API. What they show comes from `leafflow_tasks.desk`."""
