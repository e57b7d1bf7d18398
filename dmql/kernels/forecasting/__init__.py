"""Fits ARIMA and exponential smoothing to many series, by least squares."""
