"""Files on a disk or in S3, waiting out outages, and the Delta tables on top of both."""
