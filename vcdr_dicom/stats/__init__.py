"""Agreement, ROC and correlation, for evaluation, the command line and the web page alike."""
