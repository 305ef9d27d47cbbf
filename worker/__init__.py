"""The Celery application of site mode."""
