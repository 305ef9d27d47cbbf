"""Training with PyTorch. The service never imports this package."""
