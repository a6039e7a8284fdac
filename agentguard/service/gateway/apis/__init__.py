"""One file for each model API. They translate, and decide nothing."""
