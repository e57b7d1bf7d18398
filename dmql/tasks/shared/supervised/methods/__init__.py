"""Each module here with a `CLASSIFIER` or a `REGRESSOR` is a method of that kind."""
